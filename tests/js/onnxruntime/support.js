import { join } from "node:path";
import { root, run, scratchFolder } from "../../outside/support.js";

export const folder = scratchFolder();
run("python", ["-B", join(root, "tests/js/onnxruntime/write_models.py"), folder]);

export const model = (name) => join(folder, `${name}.onnx`);
