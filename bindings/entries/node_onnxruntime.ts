/** `isotensor/onnxruntime` in Node. */
import { readFile } from "node:fs/promises";
import * as common from "onnxruntime-common";
import { fetchFile, register } from "../onnxruntime/backend.js";

register((place) => (/^https?:/i.test(place) ? fetchFile(place) : readFile(place)));

export * from "onnxruntime-common";
export default common;
