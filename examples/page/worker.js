// Everything on the page that uses isotensor, but for the training in teacher.js.
import { init } from "../../dist/index.js";
import { digits } from "../digits/digits.js";

const PIXEL_SCALES = {
  unit: {},
  signed: { mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5] },
  imagenet: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
};
const TIMING_MILLISECONDS = 200;

const starting = init();
let digitWeights;
let program;

function timed(work) {
  const start = performance.now();
  return { ...work(), milliseconds: performance.now() - start };
}

const grey = (x) => x.sumDims([1], true).div(3);

async function pixelsOf(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not an image that this browser can read.`);
  });
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
  context.fillStyle = "#fff"; // what viewers show behind transparent pixels
  context.fillRect(0, 0, bitmap.width, bitmap.height);
  context.drawImage(bitmap, 0, 0);
  return context.getImageData(0, 0, bitmap.width, bitmap.height);
}

/** An image as the port declares it: colour or grey, channels first or last. */
async function imageFor(iso, { name, shape }, file, { fit, scale }) {
  const isChannels = (extent) => extent === 1 || extent === 3;
  const channelsLast = shape?.length === 4 && !isChannels(shape[1]) && isChannels(shape[3]);
  const [channels, height, width] = channelsLast
    ? [3, 1, 2].map((i) => shape[i])
    : (shape?.slice(1) ?? []);
  if (shape?.length !== 4 || !(isChannels(channels) || channels < 0))
    throw new Error(
      `${file.name} is an image, but the input ${name} does not have the shape of one.`,
    );
  const size = { ...(height > 0 && { height }), ...(width > 0 && { width }) };
  const pixels = await pixelsOf(file);
  return iso.scope(() => {
    let x = iso.fromImage(pixels, { ...size, fit, fill: 114, ...PIXEL_SCALES[scale] });
    if (channels === 1) x = grey(x);
    return channelsLast ? x.transpose([0, 2, 3, 1]) : x;
  });
}

const disposeAll = (tensors = {}) => Object.values(tensors).forEach((t) => t.dispose());

/** The first runs plan, pack weights and wait for the browser's optimising compiler. */
function fastestRun(inputs) {
  const end = performance.now() + TIMING_MILLISECONDS;
  let [fastest, count] = [{ milliseconds: Infinity }, 0];
  for (; count < 3 || performance.now() < end; count++) {
    const run = timed(() => program.profile(inputs));
    disposeAll(run.milliseconds < fastest.milliseconds ? fastest.outputs : run.outputs);
    if (run.milliseconds < fastest.milliseconds) fastest = run;
  }
  return { ...fastest, count };
}

async function summarise(iso, t) {
  const digest = await crypto.subtle.digest("SHA-256", t.toList());
  const hash = Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0"));
  const largest = iso.scope(() => {
    const flat = t.reshape([t.count]);
    const indices = Array.from(flat.argTopK(Math.min(3, t.count), 0).toList(), Number);
    return indices.map((index) => ({ index, value: flat.readFlat(index) }));
  });
  return { shape: t.shape, largest, hash: hash.join("") };
}

const functions = {
  settings: ({ backend, arithmetic, threads, fallbacks }) => ({
    backend,
    arithmetic,
    threads,
    fallbacks,
  }),

  async classify(iso, image) {
    digitWeights ??= await iso.loadWeights(new URL("../digits/weights/", import.meta.url));
    const score = () => iso.run(digits, digitWeights, grey(iso.fromImage(image))).toList();
    return timed(() => ({ scores: Array.from(iso.scope(score)) }));
  },

  async teach(iso, image, digit) {
    const { teach } = await import("./teacher.js");
    const { bytes, count } = teach(image, digit);
    digitWeights?.dispose();
    digitWeights = iso.decodeWeights(bytes);
    return count;
  },

  async open(iso, files) {
    program?.dispose();
    program = await iso.loadProgram(files);
    return { inputs: program.inputs, outputs: program.outputs };
  },

  async run(iso, files, imageOptions) {
    const inputs = Object.create(null);
    let run;
    try {
      for (const port of program.inputs) {
        const file = files.get(port.name);
        inputs[port.name] = file.type.startsWith("image/")
          ? await imageFor(iso, port, file, imageOptions)
          : await iso.loadNpy(file);
      }
      run = fastestRun(inputs);
      const outputs = [];
      for (const { name } of program.outputs) outputs.push(await summarise(iso, run.outputs[name]));
      return { ...run, outputs };
    } finally {
      disposeAll(inputs);
      disposeAll(run?.outputs);
    }
  },
};

self.onmessage = async ({ data: { name, parameters }, ports: [port] }) => {
  try {
    port.postMessage({ result: await functions[name](await starting, ...parameters) });
  } catch (error) {
    port.postMessage({ error: error.message });
  }
};
