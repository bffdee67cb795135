/**
 * `isotensor/onnxruntime`, on every host. It leaves `env.versions.web` unset: transformers.js would
 * download that version of ONNX Runtime's wasm.
 */
import * as common from "onnxruntime-common";
import { register } from "../onnxruntime/backend.js";

register();

export * from "onnxruntime-common";
export default common;
