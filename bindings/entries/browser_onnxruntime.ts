/**
 * `isotensor/onnxruntime` outside Node. It leaves `env.versions.web` unset: transformers.js would
 * download that version of ONNX Runtime's wasm.
 */
import * as common from "onnxruntime-common";
import { fetchFile, register } from "../onnxruntime/backend.js";

register(fetchFile);

export * from "onnxruntime-common";
export default common;
