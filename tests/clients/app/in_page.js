import { env } from "@huggingface/transformers";
import { TASKS, useModelsIn } from "./tasks.js";

useModelsIn("/models/");
env.useBrowserCache = false;
// On ONNX Runtime the page takes the wasm of its own build, and not a CDN's.
if (env.backends.onnx.versions.web) delete env.backends.onnx.wasm.wasmPaths;

const read = async (name) => (await fetch(`/models/${name}`)).arrayBuffer();
globalThis.perform = (name) => TASKS[name](read);
