// Collects a model and its inputs from dropped files, and runs it when all are there.
import { blamedData, Bundle } from "./bundle.js";
import { byId, tell } from "./dom.js";
import { chosenFiles, droppedFiles } from "./dropped.js";
import { isArchive, isImage, isInput, isModel, labelOf, match } from "./matching.js";
import { coalesced, startRemote } from "./remote.js";
import { clearRun, hideModel, showModel, showRun } from "./report.js";

/** How long a run may go on after a change has made it pointless. */
const PATIENCE_MILLISECONDS = 1000;
const ADVICE = {
  loading: {
    ISO_UNSUPPORTED: "Export it without what is named here; docs/onnx.md lists what is supported.",
    ISO_OUT_OF_MEMORY: "Try a smaller or a quantized model.",
    other: "Export or download the model again, and drop it here with its inputs.",
  },
  running: {
    ISO_OUT_OF_MEMORY: "Try a smaller input.",
    other: "Choose another file for the input, or change its settings.",
  },
};

let worker;
let isComputing = false;
let impatience;
/** Inputs that came while there was no model, and wait for one. */
const early = [];
/**
 * The latest model: its `name` and `bundle`, the `waiting` files that are not yet matched, and the
 * offers `chosen` for its inputs. Once it has loaded it has `ports` and `rows`. `loadedIn` is the
 * worker that holds it.
 */
let current;

const status = (text) => (byId("status").textContent = text);
const listed = (names) =>
  names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");

function stopWorker() {
  worker?.stop();
  worker = undefined;
}

async function load(model, remote) {
  status(`Loading ${model.name}…`);
  let ports;
  while (!ports) {
    ports = await remote.ask("open", model.bundle.files).catch((error) => {
      const name = blamedData(error);
      if (name === undefined || !model.bundle.supply(name)) throw error;
    });
  }
  Object.assign(model, { ports, loadedIn: remote });
}

/** Matches the waiting files to the inputs, and says which were of no use. */
async function takeWaiting(model, remote) {
  const notes = [];
  const waiting = model.waiting.slice();
  const offers = new Map();
  for (const { file, port } of waiting) {
    let found = [{ file }];
    if (isArchive(file)) {
      const { names, skipped } = await remote.ask("members", file).catch((error) => {
        if (error.name === "AbortError") throw error;
        notes.push(`${error.message}.`);
        return { names: [], skipped: [] };
      });
      if (skipped.length) notes.push(`Not readable in ${file.name}: ${listed(skipped)}.`);
      found = names.map((member) => ({ file, member }));
    }
    offers.set(port, [...(offers.get(port) ?? []), ...found]);
  }
  model.waiting.splice(0, waiting.length);
  const { inputs } = model.ports;
  const unused = [...offers].flatMap(([port, found]) =>
    match(found, port ? [port] : inputs, model.chosen),
  );
  if (unused.length) {
    notes.push(
      `Not used: ${listed(unused.map(labelOf))}. Name a file or an array after its input`,
      `(${listed(inputs.map(({ name }) => name))}), or choose it with the button beside the input.`,
    );
    if (unused.some(({ file }) => isImage(file)))
      notes.push("An image needs an input of its shape.");
  }
  if (waiting.length && model === current) tell("model-note", notes.join(" "));
}

async function run(model, remote, isStale) {
  const { name, ports, chosen } = model;
  model.rows ??= showModel(ports, {
    onChange: update,
    onChoose(port, file) {
      model.waiting.push({ file, port });
      update();
    },
  });
  const choices = new Map();
  for (const [input, row] of model.rows) row.showOffer(chosen.get(input));
  for (const [input, offer] of chosen) {
    const settings = isImage(offer.file) ? model.rows.get(input).readSettings() : undefined;
    choices.set(input, { ...offer, settings });
  }
  status("Reading the inputs…");
  const previews = await remote.ask("prepare", choices);
  if (isStale()) return;
  for (const [input, preview] of previews) model.rows.get(input).showPreview(preview);
  const missing = ports.inputs.map((port) => port.name).filter((input) => !chosen.has(input));
  if (missing.length) return status(`${name} still needs a file for ${listed(missing)}.`);

  status(`Running ${name}…`);
  isComputing = true;
  const result = await remote.ask("run").finally(() => (isComputing = false));
  if (isStale()) return;
  showRun(result);
  const which = result.count > 1 ? `the fastest of ${result.count} runs` : "planning included";
  status(`${name} ran in ${result.milliseconds.toFixed(2)} ms, ${which}.`);
}

function showFailure(model, error) {
  const data = blamedData(error);
  const advice = ADVICE[model.ports ? "running" : "loading"];
  const next =
    data === undefined
      ? (advice[error.code] ?? advice.other)
      : `The model keeps its weights in ${data}. Drop that file here too, or the folder that holds it.`;
  // The page's own errors have no code, and say what to do themselves.
  tell("model-error", error.code ? `${error.message}. ${next}` : error.message);
  // A model that no further file can mend is forgotten, and its inputs with it.
  if (!model.ports && data === undefined) current = undefined;
}

function showBusy(isBusy) {
  // One button serves both, so that it keeps the keyboard's focus.
  const textContent = isBusy ? "Cancel" : "Run again";
  const onclick = isBusy ? stopWorker : update;
  Object.assign(byId("run"), { textContent, onclick, hidden: !current });
}

const refresh = coalesced(async (isStale) => {
  const model = current;
  tell("model-error");
  if (!model) return status("Now add an ONNX file.");
  const remote = (worker ??= startRemote("model_worker.js"));
  clearRun();
  showBusy(true);
  try {
    if (model.loadedIn !== remote) await load(model, remote);
    await takeWaiting(model, remote);
    if (!isStale()) await run(model, remote, isStale);
  } catch (error) {
    if (isStale()) return;
    status(error.name === "AbortError" ? "Cancelled." : "");
    if (error.name !== "AbortError") showFailure(model, error);
  } finally {
    clearTimeout(impatience);
    impatience = undefined;
    showBusy(false);
  }
});

function update() {
  if (isComputing) impatience ??= setTimeout(stopWorker, PATIENCE_MILLISECONDS);
  refresh();
}

/** `pairs` holds a path and a File for each file. */
function receive(pairs) {
  const models = pairs.filter(([, file]) => isModel(file)).map(([path]) => path);
  const inputs = pairs.filter(([, file]) => isInput(file)).map(([, file]) => ({ file }));
  const others = pairs.filter(([, file]) => !isModel(file) && !isInput(file));
  if (models.length > 1)
    return tell("model-error", `Drop one ONNX file at a time. Here are ${listed(models)}.`);
  if (models.length) {
    const [path] = models;
    const earlier = early.splice(0);
    const waiting = inputs.length ? inputs : earlier;
    current = {
      name: path.split("/").at(-1),
      bundle: new Bundle(path, pairs),
      waiting,
      chosen: new Map(),
    };
    hideModel();
    tell("model-note");
  } else if (others.length && (!current || current.ports)) {
    const kinds = "an ONNX file, an image, a .npy or an .npz file";
    return tell(
      "model-error",
      `${others[0][0]} is not ${kinds}. Drop external data with its model.`,
    );
  } else {
    current?.bundle.add(others);
    (current?.waiting ?? early).push(...inputs);
  }
  if (pairs.length) update();
}

async function fetchFile(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  const name = path.split("/").at(-1);
  return [name, new File([await response.blob()], name)];
}

const receiveLater = (pairs) => pairs.then(receive, (error) => tell("model-error", error.message));

export function startInspector() {
  for (const id of ["files", "folder"]) {
    const picker = byId(id);
    byId(`choose-${id}`).onclick = () => picker.click();
    picker.onchange = () => {
      receive(chosenFiles(picker));
      picker.value = ""; // so that the same file can be chosen again
    };
  }
  byId("example").onclick = () =>
    receiveLater(Promise.all(["../digits/model.onnx", "../digits/samples/7.npy"].map(fetchFile)));

  // The whole page takes drops: a near miss would otherwise make the browser open the file.
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
        event.preventDefault();
        document.body.classList.toggle("dragging", event.type === "dragover");
        if (event.type === "drop") receiveLater(droppedFiles(event.dataTransfer));
      };
}
