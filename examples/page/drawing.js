// The drawing pad, the digit classifier's scores for it, and the buttons that teach it.
import { bar, byId, make, tell } from "./dom.js";
import { coalesced, startRemote } from "./remote.js";

const SIDE = 28;
const INK_SIDE = 20;

export const digitWorker = startRemote("digit_worker.js");
const pad = byId("pad");
let strokes = [];
let isLearning = false;

function paint(context, lineWidth) {
  Object.assign(context, { lineWidth, strokeStyle: "#fff", lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(...stroke[0]);
    for (const [x, y] of stroke) context.lineTo(x + 0.01, y); // a line of no length leaves no dot
  }
  context.stroke();
}

/** The strokes as MNIST has its digits: 20 pixels large, in the middle of 28. */
function framedImage() {
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = strokes.flat().map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const lineWidth = 2.4;
  const scale = (INK_SIDE - lineWidth) / Math.max(right - left, bottom - top, INK_SIDE);
  const context = new OffscreenCanvas(SIDE, SIDE).getContext("2d", { willReadFrequently: true });
  context.fillRect(0, 0, SIDE, SIDE);
  context.translate(SIDE / 2, SIDE / 2);
  context.scale(scale, scale);
  context.translate(-(left + right) / 2, -(top + bottom) / 2);
  paint(context, lineWidth / scale);
  return context.getImageData(0, 0, SIDE, SIDE);
}

function showScores({ scores = Array(10).fill(0), milliseconds } = {}) {
  const best = milliseconds === undefined ? -1 : scores.indexOf(Math.max(...scores));
  const rows = scores.map((score, digit) => {
    const percent = make("span", {}, `${(100 * score).toFixed(1)}%`);
    return make("li", { className: digit === best ? "best" : "" }, `${digit}`, bar(score), percent);
  });
  byId("scores").replaceChildren(...rows);
  if (best < 0) return byId("verdict").replaceChildren("Use a mouse, pen or finger.");
  const time = ` in ${milliseconds.toFixed(2)} ms`;
  byId("verdict").replaceChildren("Read as ", make("strong", {}, `${best}`), time);
}

const classify = coalesced(async () => {
  try {
    showScores(strokes.length ? await digitWorker.ask("classify", framedImage()) : undefined);
    tell("drawing-error");
  } catch (error) {
    tell("drawing-error", error.message);
  }
});

async function teach(digit) {
  // Disabling the buttons meanwhile would take the keyboard's focus from them.
  if (isLearning) return;
  isLearning = true;
  tell("taught", "Learning…");
  try {
    const count = await digitWorker.ask("teach", framedImage(), digit);
    tell("taught", `It has learnt from ${count} of your drawings.`);
    redraw();
  } catch (error) {
    tell("taught");
    tell("drawing-error", error.message);
  }
  isLearning = false;
}

function redraw() {
  byId("teach").disabled = strokes.length === 0;
  const context = pad.getContext("2d");
  context.reset();
  paint(context, pad.width / 16);
  classify();
}

function extendStroke({ offsetX, offsetY }) {
  const scale = pad.width / pad.clientWidth;
  strokes.at(-1)?.push([offsetX * scale, offsetY * scale]);
  redraw();
}

export function startDrawing() {
  pad.onpointerdown = (event) => {
    if (!event.isPrimary || event.button !== 0) return;
    pad.setPointerCapture(event.pointerId);
    strokes.push([]);
    extendStroke(event);
  };
  pad.onpointermove = (event) => {
    if (event.isPrimary && pad.hasPointerCapture(event.pointerId)) extendStroke(event);
  };
  // Chromium takes a quick stroke for a fling, and would swallow the next tap to stop it.
  pad.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
  byId("clear").onclick = () => {
    strokes = [];
    redraw();
  };
  for (let digit = 0; digit < 10; digit++) {
    byId("teach").append(
      make("button", { type: "button", onclick: () => teach(digit) }, `${digit}`),
    );
  }
  showScores();
}
