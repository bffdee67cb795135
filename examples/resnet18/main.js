// Prints the five ImageNet labels that best fit a photograph. download.py gets the other files.
import { readFile } from "node:fs/promises";
import { init } from "isotensor";
import { readImage } from "../images/read_image.js";
import { resnet18 } from "./resnet18.js";

const [weightsPath, labelsPath, imagePath] = process.argv.slice(2);
if (!imagePath) {
  console.error("usage: node main.js WEIGHTS LABELS.txt IMAGE");
  process.exit(2);
}

const iso = await init();
const weights = await iso.loadWeights(weightsPath);
const labels = (await readFile(labelsPath, "utf8")).split(/\r?\n/);
const input = iso.fromImage(await readImage(imagePath), {
  width: 224,
  height: 224,
  fit: "crop",
  mean: [0.485, 0.456, 0.406],
  std: [0.229, 0.224, 0.225],
});

const scores = iso.run(resnet18, weights, input).softmax(1);
const probabilities = scores.toList();
for (const best of scores.argTopK(5, 1).toList()) {
  console.log(`${(100 * probabilities[best]).toFixed(1).padStart(5)}%  ${labels[best]}`);
}
