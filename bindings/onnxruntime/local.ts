/** A model in the engine that all sessions share. */
import { type Tensor as EngineTensor, type Engine, init } from "isotensor";
import type { ProgramLoadOptions, ProgramOptions, Source } from "isotensor";
import { Queue } from "../runner/queue.js";
import { asThreads, env, report } from "./env.js";
import { Holder, type Stored } from "./held.js";
import { type Model, terminated } from "./model.js";
import { listOf } from "./tensors.js";

let shared: Promise<Engine> | undefined;

function sharedEngine(): Promise<Engine> {
  return (shared ??= init({ threads: asThreads(env.wasm.numThreads) }).catch((error: unknown) => {
    shared = undefined;
    throw error;
  }));
}

export async function loadHere(
  source: Source,
  options: ProgramOptions & ProgramLoadOptions,
): Promise<Model> {
  const iso = await sharedEngine();
  env.wasm.numThreads = iso.threads;
  report({ ...iso, threads: options.threads ?? iso.threads });
  const program = await iso.loadProgram(source, options);
  const background = program.inBackground?.();
  const { ownership } = program.ref.runtime;
  const queue = new Queue();
  const isOwn = (t: Stored): t is EngineTensor => (t as Partial<EngineTensor>).engine === iso;
  const keep = (t: EngineTensor): EngineTensor => ownership.disown(t);

  const run: Model["run"] = (feeds, fetches, isCancelled) => {
    const holder = new Holder(isOwn);
    const inputs = iso.scope(() => {
      const tensors = feeds.map(({ name, tensor, shape, dtype }): [string, EngineTensor] => [
        name,
        holder.find(tensor) ?? iso.fromList(shape, listOf(tensor), dtype),
      ]);
      return program.storeOf(Object.fromEntries(tensors));
    });
    const outputs = fetches.length === program.outputs.length ? undefined : fetches;
    const read = (results: Record<string, EngineTensor>) =>
      holder.finish(results, program.inputs, keep);
    return queue.add({
      async perform() {
        if (isCancelled()) throw terminated();
        if (background) return background.run(inputs, outputs, read, isCancelled);
        return iso.scope(() => read(program.runStore(inputs, outputs)));
      },
      cleanUp: () => inputs.dispose(),
    });
  };

  const { inputs, outputs } = program;
  return { inputs, outputs, run, dispose: () => program.dispose() };
}
