// The network and the batches of course.h, for Node and for a browser.

const OPTIONS = { optimizer: "adamw", learningRate: 0.01, clipNorm: 1, seed: 7 };

function weightsOf(iso) {
  const w = iso.newWeights();
  w.put("conv", iso.randomNormal([18, 3, 3, 3], 0, 0.25, 1));
  w.put("mean", iso.zeros([18]));
  w.put("variance", iso.ones([18]));
  w.put("gain", iso.ones([18]));
  w.put("strided", iso.randomUniform([12, 18, 3, 3], -0.125, 0.125, 2));
  w.put("tags", iso.randomNormal([5, 12], 0, 1, 3));
  w.put("head", iso.randomNormal([5, 12], 0, 0.25, 4));
  w.put("bias", iso.zeros([5]));
  return w;
}

function loss(w, { x, y }) {
  x = x
    .conv2d(w.take("conv"), null, 1, 1)
    .batchNormTraining(w.take("mean"), w.take("variance"), w.take("gain"), null, 1e-5, 0.1)
    .relu()
    .maxPool2d(2)
    .conv2d(w.take("strided"), null, 2, 1, "gelu")
    .reshape([-1, 12, 9])
    .swapAxes(1, 2)
    .add(w.take("tags").gather(y, 0).reshape([-1, 1, 12]))
    .dropout(0.25);
  return x
    .tanh()
    .matmul(x.silu().swapAxes(1, 2))
    .softmax(2)
    .matmul(x)
    .layerNorm(null, null, 1e-5)
    .meanAxis(1)
    .linear(w.take("head"), w.take("bias"))
    .crossEntropy(y, { labelSmoothing: 0.125 });
}

/** Trains from the start, or from a saved state, until it has taken so many steps; and saves. */
export async function trainUntil(iso, steps, resume) {
  const trainer = resume
    ? iso.createTrainer(loss, null, { resume })
    : iso.createTrainer(loss, weightsOf(iso), OPTIONS);
  while (trainer.steps < steps) {
    const x = iso.randomNormal([4, 3, 12, 12], 0, 1, trainer.steps);
    trainer.step({ x, y: iso.randomIntegers([4], 0, 5, trainer.steps) });
  }
  return trainer.save();
}
