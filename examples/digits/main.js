// Classifies the ten samples in a folder like this one, and can save their scores.
import { init } from "isotensor";
import { digits } from "./digits.js";

const [folder, scoresPath] = process.argv.slice(2);
if (!folder) {
  console.error("usage: node main.js FOLDER [SCORES.npy]");
  process.exit(2);
}

const iso = await init();
const weights = await iso.loadWeights(`${folder}/weights`);
const paths = Array.from({ length: 10 }, (_, digit) => `${folder}/samples/${digit}.npy`);
const images = iso.concat(await Promise.all(paths.map((path) => iso.loadNpy(path))), 0);

const start = performance.now();
const scores = iso.run(digits, weights, images);
const elapsed = (performance.now() - start).toFixed(1);

if (scoresPath) await iso.saveNpy(scoresPath, scores);
const predictions = scores.argmax(1).toList().join(" ");
const setting = `${iso.backend}, ${iso.arithmetic}, threads: ${iso.threads}`;
console.log(`Node  predicts ${predictions}  (${setting}, ${elapsed} ms)`);
