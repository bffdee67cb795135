// A model is a function from a store of weights and an input to a result. iso.run calls it, and
// frees every tensor that it made on the way.

/** `digits` before the softmax, which is what a loss takes. */
export const digitLogits = (w, x) =>
  x
    .conv2d(w.take("conv1.weight"), w.take("conv1.bias"), 1, 1, "relu")
    .maxPool2d(2)
    .conv2d(w.take("conv2.weight"), w.take("conv2.bias"), 1, 1, "relu")
    .maxPool2d(2)
    .reshape([-1, 32 * 7 * 7])
    .linear(w.take("fc.weight"), w.take("fc.bias"));

/** From [N, 1, 28, 28] images, white (1) on black (0), to the [N, 10] probabilities of each digit. */
export const digits = (w, x) => digitLogits(w, x).softmax(1);
