// Prints the objects that YOLOv5n finds in a photograph: class, score and box in its pixels.
import { init } from "isotensor";
import { readImage } from "../images/read_image.js";
import { yolov5n } from "./yolov5n.js";

const [weightsPath, imagePath] = process.argv.slice(2);
if (!imagePath) {
  console.error("usage: node main.js WEIGHTS IMAGE");
  process.exit(2);
}

const iso = await init();
const weights = await iso.loadWeights(weightsPath);
const image = await readImage(imagePath);
const letterbox = { width: 640, height: 640, fit: "letterbox", fill: 114 };
const table = iso.run(yolov5n, weights, iso.fromImage(image, letterbox)).reshape([-1, 85]);

const columns = (first, count) => table.slice(1, first, count, 1);
const [centre, half] = [columns(0, 2), columns(2, 2).mul(0.5)];
const boxes = iso.concat([centre.sub(half), centre.add(half)], 1);
const byClass = columns(5, 80).mul(columns(4, 1));
const [classes, scores] = [byClass.argmax(1), byClass.maxAxis(1)];
const chosen = iso.nonMaxSuppression(boxes, scores, classes, 0.45, 0.25, 20);

const { scaleX, scaleY, offsetX, offsetY } = iso.imagePlacement(image, letterbox);
const inImage = (x, y) => [(x - offsetX) / scaleX, (y - offsetY) / scaleY];
for (const index of Array.from(chosen.toList(), Number)) {
  const row = (t) => t.slice(0, index, 1, 1).toList();
  const [[label], [score], [x1, y1, x2, y2]] = [classes, scores, boxes].map(row);
  const box = [...inImage(x1, y1), ...inImage(x2, y2)].map((value) => value.toFixed(1)).join(" ");
  console.log(`class ${String(label).padStart(2)}  score ${score.toFixed(2)}  box ${box}`);
}
