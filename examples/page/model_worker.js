// Loads and runs a visitor's model. The page ends this worker to cancel, and starts another.
import { init } from "../../dist/index.js";
import { pixelsOf, tensorFor } from "./pictures.js";
import { serve } from "./remote.js";
import { summarise } from "./summary.js";

const TIMING_MILLISECONDS = 200;
const SLOW_MILLISECONDS = 1000;

let program;
let inputs = {};

const disposeAll = (tensors = {}) => Object.values(tensors).forEach((t) => t.dispose());

function timedRun() {
  const start = performance.now();
  return { ...program.profile(inputs), milliseconds: performance.now() - start };
}

/** The first runs plan, pack weights and wait for the browser's optimising compiler. */
function fastestRun() {
  let [fastest, count] = [timedRun(), 1];
  const end = performance.now() + TIMING_MILLISECONDS;
  for (; fastest.milliseconds < SLOW_MILLISECONDS && performance.now() < end; count++) {
    const run = timedRun();
    disposeAll(run.milliseconds < fastest.milliseconds ? fastest.outputs : run.outputs);
    if (run.milliseconds < fastest.milliseconds) fastest = run;
  }
  return { ...fastest, count };
}

async function withArchive(iso, file, use) {
  const archive = await iso.loadWeights(file, { skipUnreadable: true });
  try {
    return use(archive);
  } finally {
    archive.dispose();
  }
}

serve(init(), {
  /** `files` maps paths to the ONNX file and its external data. */
  async open(iso, files) {
    program?.dispose();
    program = await iso.loadProgram(files);
    return { inputs: program.inputs, outputs: program.outputs, metadata: program.metadata };
  },

  members: (iso, file) =>
    withArchive(iso, file, (archive) => ({
      names: archive.weightNames(),
      skipped: archive.skipped.map(({ name }) => name),
    })),

  /** Reads the next run's inputs, and gives a preview of each image by its input's name. */
  async prepare(iso, choices) {
    disposeAll(inputs);
    inputs = Object.create(null);
    const previews = new Map();
    for (const port of program.inputs) {
      if (!choices.has(port.name)) continue;
      const { file, member, settings } = choices.get(port.name);
      if (settings) {
        const { tensor, preview } = tensorFor(iso, port, await pixelsOf(file), settings);
        inputs[port.name] = tensor;
        previews.set(port.name, preview);
      } else if (member === undefined) {
        inputs[port.name] = await iso.loadNpy(file);
      } else {
        inputs[port.name] = await withArchive(iso, file, (archive) => archive.take(member));
      }
    }
    return previews;
  },

  run: (iso) =>
    iso.scope(() => {
      const run = fastestRun();
      const all = iso.newWeights();
      const outputs = program.outputs.map(({ name }) => {
        const t = run.outputs[name];
        all.put(name, t);
        return { shape: t.shape, ...summarise(t.toList()), file: new Blob([iso.encodeNpy(t)]) };
      });
      return { ...run, outputs, archive: new Blob([iso.encodeWeights(all, "npz")]) };
    }),
});
