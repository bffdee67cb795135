// The YOLOv5n v7.0 architecture, with the weights' names of its published checkpoint.

const ANCHORS = 3;
const COLUMNS = 85;
const ANCHOR_SIZES = [
  [10, 13, 16, 30, 33, 23],
  [30, 61, 62, 45, 59, 119],
  [116, 90, 156, 198, 373, 326],
];

/** Convolution, batch norm and SiLU. The scope frees the steps between at once, for reuse. */
function conv(w, x, name, stride = 1) {
  return x.engine.scope(() => {
    const kernel = w.take(`model.${name}.conv.weight`);
    const padding = Math.floor((kernel.shape[3] - 1) / 2);
    const parts = ["running_mean", "running_var", "weight", "bias"];
    return x
      .conv2d(kernel, null, stride, padding, "identity")
      .batchNorm(...parts.map((part) => w.take(`model.${name}.bn.${part}`)), 1e-3)
      .silu();
  });
}

/** Half of the channels go through `depth` bottlenecks, and half go round them. */
function crossStage(w, x, layer, depth, residual) {
  let through = conv(w, x, `${layer}.cv1`);
  for (let i = 0; i < depth; i++) {
    const inner = conv(w, conv(w, through, `${layer}.m.${i}.cv1`), `${layer}.m.${i}.cv2`);
    through = residual ? through.add(inner) : inner;
  }
  const around = conv(w, x, `${layer}.cv2`);
  return conv(w, x.engine.concat([through, around], 1), `${layer}.cv3`);
}

/** The features beside their maxima over ever wider windows. */
function pyramidPool(w, x, layer) {
  const levels = [conv(w, x, `${layer}.cv1`)];
  for (let i = 1; i < 4; i++) levels.push(levels[i - 1].maxPool2dWith(5, 1, 2));
  return conv(w, x.engine.concat(levels, 1), `${layer}.cv2`);
}

/** Mixes x with the features of an earlier layer. */
function merge(w, x, earlier, layer) {
  return crossStage(w, x.engine.concat([x, earlier], 1), layer, 1, false);
}

/** [rows, columns, 2]: the x and y, in cells, from which each cell's boxes are measured. */
function grid(iso, rows, columns) {
  const plane = [rows, columns, 1];
  const x = iso.arange(-0.5, columns).reshape([columns, 1]);
  const y = iso.arange(-0.5, rows).reshape([rows, 1, 1]);
  return iso.concat([x.broadcastTo(plane), y.broadcastTo(plane)], 2);
}

/** One scale's features to its candidates, with boxes in pixels. */
function detect(w, x, scale) {
  const iso = x.engine;
  const pixelsPerCell = 8 << scale;
  const [batch, , rows, columns] = x.shape;
  const name = `model.24.m.${scale}`;
  const raw = x
    .conv2d(w.take(`${name}.weight`), w.take(`${name}.bias`), 1, 0, "sigmoid")
    .reshape([batch, ANCHORS, COLUMNS, rows, columns])
    .transpose([0, 1, 3, 4, 2]);

  const cells = grid(iso, rows, columns);
  const centre = raw.slice(4, 0, 2, 1).mul(2).add(cells).mul(pixelsPerCell);
  const root = raw.slice(4, 2, 2, 1).mul(2);
  const size = root.mul(root).mul(iso.fromList([ANCHORS, 1, 1, 2], ANCHOR_SIZES[scale]));
  const scores = raw.slice(4, 4, COLUMNS - 4, 1);
  return iso.concat([centre, size, scores], 4).reshape([batch, -1, COLUMNS]);
}

/**
 * From [N, 3, H, W] images, with values from 0 to 1 and sides that are multiples of 32, to
 * [N, boxes, 85] candidates: centre x and y, width, height, objectness and 80 class scores.
 */
export function yolov5n(w, x) {
  // The backbone halves the image five times.
  const backbone4 = crossStage(w, conv(w, conv(w, x, 0, 2), 1, 2), 2, 1, true);
  const backbone8 = crossStage(w, conv(w, backbone4, 3, 2), 4, 2, true);
  const backbone16 = crossStage(w, conv(w, backbone8, 5, 2), 6, 3, true);
  const backbone32 = pyramidPool(w, crossStage(w, conv(w, backbone16, 7, 2), 8, 1, true), 9);

  // The neck goes back up to the finest scale...
  const neck32 = conv(w, backbone32, 10);
  const neck16 = conv(w, merge(w, neck32.upsampleNearest(2), backbone16, 13), 14);
  const small = merge(w, neck16.upsampleNearest(2), backbone8, 17);

  // ...and down again, finding small, medium and large objects on the way.
  const medium = merge(w, conv(w, small, 18, 2), neck16, 20);
  const large = merge(w, conv(w, medium, 21, 2), neck32, 23);
  const candidates = [small, medium, large].map((features, scale) => detect(w, features, scale));
  return x.engine.concat(candidates, 1);
}
