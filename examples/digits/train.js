// Trains the classifier from random weights, on the digits in a folder like this one, and can save
// the weights. train.c does the same, and ends with the same bits.
import { init } from "isotensor/train";
import { digitLogits, digits } from "./digits.js";

const [HELD_OUT, EPOCHS, BATCH, SIDE, MOST_SHIFT] = [1000, 6, 50, 28, 2];

const [folder, weightsPath] = process.argv.slice(2);
if (!folder) {
  console.error("usage: node train.js FOLDER [WEIGHTS]");
  process.exit(2);
}

const iso = await init();
const data = await iso.loadWeights(`${folder}/mnist.npz`);
const [images, labels] = [data.take("images").div(255), data.take("labels")];
const count = labels.count - HELD_OUT;
const batches = Math.floor(count / BATCH);

const weights = iso.newWeights();
weights.put("conv1.weight", iso.randomNormal([16, 1, 3, 3], 0, 0.4, 1));
weights.put("conv1.bias", iso.zeros([16]));
weights.put("conv2.weight", iso.randomNormal([32, 16, 3, 3], 0, 0.1, 2));
weights.put("conv2.bias", iso.zeros([32]));
weights.put("fc.weight", iso.randomNormal([10, 32 * 7 * 7], 0, 0.02, 3));
weights.put("fc.bias", iso.zeros([10]));

const loss = (w, { x, y }) => digitLogits(w, x).crossEntropy(y);
const trainer = iso.createTrainer(loss, weights, { optimizer: "adamw" });

/** Each batch is moved by a few pixels, so that the network does not learn where the ink lies. */
function shifted(x, step) {
  const margin = [0, 0, MOST_SHIFT, MOST_SHIFT];
  const shifts = 2 * MOST_SHIFT + 1;
  return x
    .pad(margin, margin, 0)
    .slice(2, step % shifts, SIDE, 1)
    .slice(3, Math.floor(step / shifts) % shifts, SIDE, 1);
}

function learnFrom(places) {
  const batch = {
    x: shifted(images.gather(places, 0), trainer.steps),
    y: labels.gather(places, 0),
  };
  return trainer.step(batch, { learningRate: 0.01 * (1 - trainer.steps / (EPOCHS * batches)) });
}

/** On the last images, which no step has seen. */
function accuracy() {
  const scores = iso.run(digits, trainer.weights(), images.slice(0, count, HELD_OUT, 1));
  return scores
    .argmax(1)
    .equal(labels.slice(0, count, HELD_OUT, 1))
    .mean()
    .item();
}

for (let epoch = 1; epoch <= EPOCHS; epoch++) {
  const order = iso.randomPermutation(count, epoch);
  let meanLoss = 0;
  for (let i = 0; i < batches; i++) {
    meanLoss += iso.scope(() => learnFrom(order.slice(0, i * BATCH, BATCH, 1))) / batches;
  }
  const percent = (100 * iso.scope(accuracy)).toFixed(1);
  console.log(
    `epoch ${epoch} of ${EPOCHS}: loss ${meanLoss.toFixed(3)}, held-out accuracy ${percent}%`,
  );
}
if (weightsPath) await iso.saveWeights(weightsPath, trainer.weights());
