/** A loaded program's runs that leave the event loop free. Only the add-on has them. */
import { IsoError } from "../web/error.js";
import type { Pointer } from "../web/exports.js";
import type { OffThread } from "../web/instance.js";
import { type NamedTensors, Program, PROGRAM, tensorsIn } from "./program.js";
import { handleOf } from "./resource.js";
import { whilePolling } from "./signals.js";
import { writeRunOptions } from "./structs.js";
import { Weights } from "./weights.js";

/** The names of outputs, or undefined for all. */
type Wanted = string[] | undefined;

/** @internal */
export interface Background {
  /**
   * One run at a time, during which the program and the inputs must not be disposed of. `read` gets
   * the outputs in a scope. The run fails soon after `isCancelled` gives true.
   */
  run<Result>(
    inputs: Weights,
    outputs: Wanted,
    read: (outputs: NamedTensors) => Result,
    isCancelled: () => boolean,
  ): Promise<Result>;
}

declare module "./program.js" {
  interface Program {
    /** @internal Only in Node, and undefined on wasm. */
    inBackground?(): Background | undefined;
  }
}

/** Shorter runs stay on the event loop: going to another thread and back takes 50 microseconds. */
const SHORT_MS = 1.5;
/** The loop gets a turn after this long. A run that turns out longer starts again off the loop. */
const LONGEST_STALL_MS = 4;

/** The time spent in runs since the event loop last had a turn. */
let stalledMs = 0;

/** `process.exit` waits for threads that are still computing, so these cancel their runs. */
const stoppers = new Set<() => void>();
let watchesExit = false;

function stopAtExit(stop: () => void): void {
  stoppers.add(stop);
  if (!watchesExit) process.on("exit", () => stoppers.forEach((each) => each()));
  watchesExit = true;
}

function background(program: Program, offThread: OffThread): Background {
  const { runtime } = program.ref;
  const { c, heap, structs, ownership } = runtime;
  let isShort = false;

  /** Needs a frame. `values` are the arguments of `iso_program_run_with`. */
  function prepare(inputs: Weights, outputs: Wanted) {
    const stop = runtime.struct(structs.iso_web_cancellation, "run");
    const options = writeRunOptions(runtime, outputs, c.iso_web_flag_canceller(), stop);
    const handle = handleOf(runtime, PROGRAM, program, "run: the program");
    return { values: [handle, inputs.ref.handle, options] as const, stop };
  }

  const outputsIn = (results: Pointer): NamedTensors => tensorsIn(new Weights(runtime, results));

  function runOnLoop(inputs: Weights, outputs: Wanted): Pointer {
    const { values, stop } = prepare(inputs, outputs);
    heap.setF64(stop + structs.iso_web_cancellation.milliseconds, LONGEST_STALL_MS);
    return c.iso_program_run_with(...values);
  }

  async function runOffLoop(inputs: Weights, outputs: Wanted, isCancelled: () => boolean) {
    const { values, stop } = prepare(inputs, outputs);
    const cancel = (): void => heap.setI32(stop + structs.iso_web_cancellation.is_set, 1);
    stopAtExit(cancel);
    try {
      return await whilePolling(isCancelled, cancel, offThread.iso_program_run_with(...values));
    } finally {
      stoppers.delete(cancel);
    }
  }

  return {
    async run(inputs, outputs, read, isCancelled) {
      if (isShort && stalledMs > LONGEST_STALL_MS) {
        await new Promise(setImmediate);
        stalledMs = 0;
      }
      let start = performance.now();
      try {
        const here = () => read(outputsIn(runtime.frame(() => runOnLoop(inputs, outputs))));
        if (isShort) return ownership.scope(here, "run");
      } catch (error) {
        if (!(error instanceof IsoError && error.code === "ISO_CANCELLED")) throw error;
      } finally {
        const took = performance.now() - start;
        stalledMs += took;
        isShort &&= took < SHORT_MS;
      }
      start = performance.now();
      const results = await runtime.lastingFrame(() => runOffLoop(inputs, outputs, isCancelled));
      isShort = performance.now() - start < SHORT_MS;
      return ownership.scope(() => read(outputsIn(results)), "run");
    },
  };
}

/** @internal Node's entry calls this, so that a page does not download it. */
export function addBackgroundRuns(): void {
  Program.prototype.inBackground = function (this: Program) {
    const { offThread } = this.ref.runtime.instance;
    return offThread && background(this, offThread);
  };
}
