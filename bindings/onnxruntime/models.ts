/** A loaded model: in the engine that all sessions share, or with `env.wasm.proxy` in a runner. */
import { type AnyTensor, createRunner, type DeclaredPort, type ElementType } from "isotensor";
import { type Dims, type Engine, init, type ProgramLoadOptions, type Source } from "isotensor";
import { env, type Tensor } from "onnxruntime-common";
import { bytesOf, Holder } from "./held.js";
import { listOf, tensorOf } from "./tensors.js";

export type Port = DeclaredPort<ElementType>;
export type Outputs = Record<string, Tensor>;

/** A checked input. */
export interface Feed {
  name: string;
  tensor: Tensor;
  shape: Dims;
  dtype: ElementType;
}

export interface Model {
  inputs: readonly Port[];
  outputs: readonly Port[];
  run: (feeds: Feed[], outputs: string[]) => Outputs | Promise<Outputs>;
  dispose: () => void;
}

const MOST_THREADS = 64;
/** Copying less than this is cheaper than keeping track of it. */
const LEAST_HELD_BYTES = 4096;

/** As in onnxruntime-web, anything but a positive integer asks for the default. */
function threadsAsked(): number | undefined {
  const count = env.wasm.numThreads ?? 0;
  return Number.isInteger(count) && count > 0 ? Math.min(count, MOST_THREADS) : undefined;
}

let shared: Promise<Engine> | undefined;

function sharedEngine(): Promise<Engine> {
  return (shared ??= init({ threads: threadsAsked() }).catch((error: unknown) => {
    shared = undefined;
    throw error;
  }));
}

export const fits = (shape: Dims, pattern: Dims): boolean =>
  shape.length === pattern.length && pattern.every((n, axis) => n < 0 || n === shape[axis]);

function mayBeFedBack(t: AnyTensor, inputs: readonly Port[]): boolean {
  const { dtype, shape } = t;
  return inputs.some((port) => port.declaredDtype === dtype && fits(shape, port.shape ?? shape));
}

async function loadHere(source: Source, options: ProgramLoadOptions): Promise<Model> {
  const iso = await sharedEngine();
  env.wasm.numThreads = iso.threads;
  const program = await iso.loadProgram(source, { ...options, declaredTypes: true });

  function run(feeds: Feed[], outputs: string[]): Outputs {
    const holder = new Holder();
    const results: [string, Tensor][] = [];
    // The scope frees all but the tensors that it returns.
    const kept = iso.scope(() => {
      const inputs = feeds.map(({ name, tensor, shape, dtype }): [string, AnyTensor] => [
        name,
        holder.find(tensor)?.copy() ?? iso.fromList(shape, listOf(tensor), dtype),
      ]);
      const computed = Object.entries(program.run(Object.fromEntries(inputs), { outputs }));
      return computed.filter(([name, t]) => {
        const isHeld = bytesOf(t) >= LEAST_HELD_BYTES && mayBeFedBack(t, program.inputs);
        if (!isHeld) results.push([name, tensorOf(t.dtype, t.toList(), t.shape)]);
        return isHeld;
      });
    });
    for (const [name, t] of kept) results.push([name, holder.hold(t)]);
    holder.finish();
    return Object.fromEntries(results);
  }

  const { inputs, outputs } = program;
  return { inputs, outputs, run, dispose: () => program.dispose() };
}

async function loadInWorker(source: Source, options: ProgramLoadOptions): Promise<Model> {
  const runner = await createRunner(source, {
    ...options,
    threads: threadsAsked(),
    declaredTypes: true,
  });
  env.wasm.numThreads = runner.threads;

  async function run(feeds: Feed[], outputs: string[]): Promise<Outputs> {
    const inputs = feeds.map(
      ({ name, tensor, shape, dtype }) => [name, { shape, dtype, data: listOf(tensor) }] as const,
    );
    const results = Object.entries(await runner.run(Object.fromEntries(inputs), { outputs }));
    return Object.fromEntries(
      results.map(([name, { dtype, data, shape }]) => [name, tensorOf(dtype, data, shape)]),
    );
  }

  const { inputs, outputs } = runner;
  return { inputs, outputs, run, dispose: () => runner.dispose() };
}

export const loadModel = (source: Source, options: ProgramLoadOptions): Promise<Model> =>
  (env.wasm.proxy === true ? loadInWorker : loadHere)(source, options);
