/// <reference lib="esnext.disposable" preserve="true" />
import type { Dims, ImageOptions, InitOptions, LoadOptions, Picture, Port } from "../types.js";
import type { ProgramOptions, Settings, Values } from "../types.js";

export interface RunnerOptions extends InitOptions, ProgramOptions, LoadOptions {
  /**
   * "all", the default, keeps every run waiting for its turn. With "latest" a new run replaces the
   * one that waits, which rejects with an `AbortError`.
   */
  queue?: "all" | "latest";
}

/** Row-major values; or a picture, alone or with `fromImage`'s options. It is copied at once. */
export type RunnerInput =
  { shape: Dims; data: Values } | Picture | ({ image: Picture } & ImageOptions);

export interface RunnerOutput {
  shape: number[];
  data: Float32Array | BigInt64Array;
}

/** A program in a worker of its own. It takes and gives plain arrays, which need no disposal. */
export interface Runner extends Settings, Disposable {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** All outputs by name, for all inputs by name. An aborted `signal` rejects at once. */
  run(
    inputs: Readonly<Record<string, RunnerInput>>,
    options?: { signal?: AbortSignal },
  ): Promise<Record<string, RunnerOutput>>;
  /** Ends the worker, and rejects the runs that are pending. */
  dispose(): void;
}
