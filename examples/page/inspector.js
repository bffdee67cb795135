// Collects a model and its inputs from dropped files, and runs it when all are there.
import { byId, tell } from "./dom.js";
import { ask, coalesced } from "./engine.js";
import { clearReport, showPorts, showRun } from "./report.js";

const hasEnding = (ending) => (file) => file.name.toLowerCase().endsWith(ending);
const isModel = hasEnding(".onnx");
const isImage = (file) => file.type.startsWith("image/");
const isInput = (file) => isImage(file) || hasEnding(".npy")(file);

let pendingModel; // its ONNX file first, then any files of external data
const pendingInputs = [];
let model;
const chosen = new Map(); // an input's name to its file

/** A file named after an input goes to it; the others go to the free inputs, or else the first. */
function assign(files) {
  const names = model.inputs.map(({ name }) => name);
  const stem = (file) => file.name.replace(/\.[^.]*$/, "");
  const unnamed = files.filter((file) => !names.includes(stem(file)));
  for (const file of files) if (!unnamed.includes(file)) chosen.set(stem(file), file);
  for (const file of names.length ? unnamed : [])
    chosen.set(names.find((name) => !chosen.has(name)) ?? names[0], file);
}

function chooseInput(name, file) {
  chosen.set(name, file);
  update();
}

async function openAndRun(isStale) {
  const status = (text) => (byId("status").textContent = text);
  if (pendingModel) {
    const files = pendingModel;
    pendingModel = model = undefined;
    chosen.clear();
    clearReport();
    status(`Loading ${files[0].name}…`);
    model = { name: files[0].name, ...(await ask("open", files)) };
  }
  if (isStale()) return;
  if (!model) return status("Now add an ONNX file.");
  assign(pendingInputs.splice(0));
  showPorts(model, chosen, chooseInput);
  byId("image-options").hidden = ![...chosen.values()].some(isImage);
  const missing = model.inputs.map(({ name }) => name).filter((name) => !chosen.has(name));
  if (missing.length) return status(`${model.name} still needs a file for ${missing.join(", ")}.`);

  status(`Running ${model.name}…`);
  const run = await ask("run", chosen, Object.fromEntries(new FormData(byId("image-options"))));
  showRun(model, run);
  status(
    `${model.name} ran in ${run.milliseconds.toFixed(2)} ms, the fastest of ${run.count} runs.`,
  );
}

const update = coalesced(async (isStale) => {
  tell("model-error");
  try {
    await openAndRun(isStale);
  } catch (error) {
    byId("status").textContent = "";
    tell("model-error", error.message);
  }
});

function receive(files) {
  const models = files.filter(isModel);
  const others = files.filter((file) => !isModel(file) && !isInput(file));
  if (models.length > 1) return tell("model-error", "Drop one ONNX file at a time.");
  if (others.length && !models.length)
    return tell("model-error", `${others[0].name} is not an ONNX file, an image or a .npy file.`);
  const inputs = files.filter(isInput);
  if (models.length) pendingModel = [...models, ...others];
  if (models.length && inputs.length) pendingInputs.length = 0; // they were for another model
  pendingInputs.push(...inputs);
  if (files.length) update();
}

async function fetchFile(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return new File([await response.blob()], path.split("/").at(-1));
}

export function startInspector() {
  const picker = byId("files");
  byId("choose").onclick = () => picker.click();
  picker.onchange = () => {
    receive([...picker.files]);
    picker.value = ""; // so that the same file can be chosen again
  };
  byId("example").onclick = () =>
    Promise.all(["../digits/model.onnx", "../digits/samples/7.npy"].map(fetchFile)).then(
      receive,
      (error) => tell("model-error", error.message),
    );
  byId("image-options").onchange = update;

  // The whole page takes drops: a near miss would otherwise make the browser open the file.
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
        event.preventDefault();
        document.body.classList.toggle("dragging", event.type === "dragover");
        if (event.type === "drop") receive([...event.dataTransfer.files]);
      };
}
