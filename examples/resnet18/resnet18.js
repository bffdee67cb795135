// ResNet-18 (He, Zhang, Ren and Sun, 2015), with the weights' names of torchvision and timm.

/** A convolution and its batch norm. */
function conv(w, x, name, norm, stride) {
  const kernel = w.take(`${name}.weight`);
  const padding = Math.floor(kernel.shape[3] / 2);
  const parts = ["running_mean", "running_var", "weight", "bias"];
  return x
    .conv2d(kernel, null, stride, padding, "identity")
    .batchNorm(...parts.map((part) => w.take(`${norm}.${part}`)), 1e-5);
}

function residual(w, x, block, stride) {
  const shortcut =
    stride > 1 ? conv(w, x, `${block}.downsample.0`, `${block}.downsample.1`, stride) : x;
  const inner = conv(w, x, `${block}.conv1`, `${block}.bn1`, stride).relu();
  return conv(w, inner, `${block}.conv2`, `${block}.bn2`, 1).add(shortcut).relu();
}

/** From normalised [N, 3, H, W] images to the [N, 1000] logits of the ImageNet classes. */
export function resnet18(w, x) {
  x = conv(w, x, "conv1", "bn1", 2).relu().maxPool2dWith(3, 2, 1);
  for (const layer of [1, 2, 3, 4]) {
    x = residual(w, x, `layer${layer}.0`, layer === 1 ? 1 : 2);
    x = residual(w, x, `layer${layer}.1`, 1);
  }
  return x.meanAxis(3).meanAxis(2).linear(w.take("fc.weight"), w.take("fc.bias"));
}
