// Teaches the digit classifier a visitor's own handwriting. digit_worker.js imports this on first
// use, so a visitor who only runs models never downloads the module that trains.
import { init } from "../../dist/train.js";
import { digitLogits } from "../digits/digits.js";

const [STEPS, OWN_PER_BATCH, OTHERS_PER_BATCH] = [40, 8, 24];

const iso = await init({ threads: 1 });
const [weights, mnist] = await Promise.all(
  ["weights/", "mnist.npz"].map((name) =>
    iso.loadWeights(new URL(`../digits/${name}`, import.meta.url)),
  ),
);
const others = { x: mnist.take("images").div(255), y: mnist.take("labels") };
const loss = (w, { x, y }) => digitLogits(w, x).crossEntropy(y);
const trainer = iso.createTrainer(loss, weights, { learningRate: 1e-3 });
const lessons = [];

/** The newest drawing, some earlier ones, and other people's digits so that those are not forgotten. */
function batchFrom(own, seed) {
  const earlier = iso.randomIntegers([OWN_PER_BATCH / 2], 0, lessons.length, seed);
  const newest = iso.full([OWN_PER_BATCH / 2], lessons.length - 1).cast("i64");
  const ownPlaces = iso.concat([earlier, newest], 0);
  const otherPlaces = iso.randomIntegers([OTHERS_PER_BATCH], 0, others.y.count, seed);
  const mixed = (name) =>
    iso.concat([own[name].gather(ownPlaces, 0), others[name].gather(otherPlaces, 0)], 0);
  return { x: mixed("x"), y: mixed("y") };
}

/** Learns that the image shows this digit, and gives the new weights as the bytes of a file. */
export function teach(image, digit) {
  lessons.push({ image, digit });
  return iso.scope(() => {
    const own = {
      x: iso.concat(
        lessons.map(({ image }) => iso.fromImage(image).slice(1, 0, 1, 1)),
        0,
      ),
      y: iso.fromList(
        [lessons.length],
        lessons.map(({ digit }) => digit),
        "i64",
      ),
    };
    for (let i = 0; i < STEPS; i++) iso.scope(() => trainer.step(batchFrom(own, trainer.steps)));
    return { bytes: iso.encodeWeights(trainer.weights(), "safetensors"), count: lessons.length };
  });
}
