/** Makes isotensor the back end of onnxruntime-common's `InferenceSession`. */
import type { Bytes, Source } from "isotensor";
import { type Backend, type InferenceSession, registerBackend } from "onnxruntime-common";
import { loadModel } from "./models.js";
import { type Overrides, Session } from "./session.js";

type Options = InferenceSession.SessionOptions;

/** Gets a file by its path or URL. */
export type Reader = (place: string) => Promise<Bytes>;

const CPU_PROVIDERS = ["cpu", "wasm"];
const OTHER_PROVIDERS = ["webgpu", "webgl", "webnn", "cuda", "dml", "coreml", "tensorrt", "qnn"];
/** Above those of ONNX Runtime's own packages, which may share the registry. */
const PRIORITY = 1000;

export const fetchFile: Reader = async (url) => {
  const response = await fetch(url);
  if (!response.ok)
    throw new Error(`create: ${url.replace(/[?#].*/s, "")}: HTTP ${response.status}`);
  return response.arrayBuffer();
};

/** Without the option, a model's external data is looked for beside it. */
async function sourceOf(
  model: string | Uint8Array,
  options: Options,
  read: Reader,
): Promise<Source> {
  if (!options.externalData?.length) return model;
  const named = options.externalData.map((file) =>
    typeof file === "string" ? { path: file, data: file } : file,
  );
  // Among several files the model is the one that ends in .onnx.
  const files = [{ path: "model.onnx", data: model }, ...named].map(
    async ({ path, data }) =>
      [path.replace(/^\.\//, ""), typeof data === "string" ? await read(data) : data] as const,
  );
  return new Map(await Promise.all(files));
}

function overridesOf(options: Options): Overrides {
  const overrides = new Map(Object.entries(options.freeDimensionOverrides ?? {}));
  for (const [name, extent] of overrides) {
    if (Number.isInteger(extent) && extent >= 0) continue;
    throw new Error(`create: freeDimensionOverrides.${name} must be an integer of at least 0`);
  }
  return overrides;
}

export function register(read: Reader): void {
  const backend: Backend = {
    init: (provider) =>
      CPU_PROVIDERS.includes(provider)
        ? Promise.resolve()
        : Promise.reject(new Error('isotensor computes on the CPU only: ask for "wasm" or "cpu"')),

    async createInferenceSessionHandler(source, options = {}) {
      const overrides = overridesOf(options);
      const model = await loadModel(await sourceOf(source, options, read));
      try {
        return new Session(model, overrides);
      } catch (error) {
        model.dispose();
        throw error;
      }
    },
  };
  for (const name of CPU_PROVIDERS) registerBackend(name, backend, PRIORITY);
  // These only give their reason. With a negative priority none is tried unless it is asked for.
  for (const name of OTHER_PROVIDERS) registerBackend(name, backend, -PRIORITY);
}
