import type { Pointer } from "../web/exports.js";
import type { Heap } from "../web/heap.js";
import { CallbackTable } from "./callbacks.js";
import { asFunction, asNames, asOptions, asText, invalid, isPlainObject, wrong } from "./checks.js";
import { handleOf, type Kind, Resource } from "./resource.js";
import type { Runtime } from "./runtime.js";
import { saveFile } from "./saving.js";
import { collectBytes, readMetadata, readNodeTime, readPlanning, readPort } from "./structs.js";
import { writeProgramOptions, writeRunOptions } from "./structs.js";
import { Tensor, TENSOR } from "./tensor.js";
import type { Port, NodeTime, Planning, RunOptions } from "./types.js";
import { type Model, namesIn, Weights, WEIGHTS } from "./weights.js";

/** @internal */
export const PROGRAM: Kind = {
  name: "Program",
  check: "iso_check_program",
  free: "iso_program_free",
};

export type NamedTensors = Record<string, Tensor>;
type Inputs = Readonly<NamedTensors>;

/** A model of several inputs and outputs. */
export type NamedModel = (w: Weights, inputs: NamedTensors) => Inputs;

/** @internal */
export function storeOf(runtime: Runtime, tensors: unknown, what: string): Weights {
  if (!isPlainObject(tensors)) throw wrong(`${what}s`, "tensors by name", tensors);
  const { c } = runtime;
  const entries = Object.entries(tensors);
  const store = new Weights(runtime, c.iso_new_weights());
  const w = store.ref.handle;
  runtime.frame(() => {
    for (const [name, value] of entries) {
      const t = handleOf(runtime, TENSOR, value, `${what} ${JSON.stringify(name)}`);
      c.iso_put(w, runtime.text(asText(name, `${what}: each name`), what), c.iso_copy(t));
    }
  });
  const problem = c.iso_check_weights(w);
  if (problem) throw runtime.errorOf(problem);
  return store;
}

/** @internal */
export function tensorsIn(store: Weights): NamedTensors {
  const { runtime, handle } = store.ref;
  const { c, heap } = runtime;
  const names = runtime.frame(() => namesIn(runtime, handle));
  return Object.fromEntries(
    names.map((name) => [heap.text(name), new Tensor(runtime, c.iso_get(handle, name))]),
  );
}

/** Ignores options that are no object: `tensors.map(program.run, program)` passes an index. */
function wantedOutputs(options: unknown): string[] | undefined {
  if (typeof options !== "object") return undefined;
  return asNames(asOptions(options, "run: options", ["outputs"]).outputs, "run: options.outputs");
}

/** A model compiled for speed: traced, fused, weights packed, memory planned. */
export class Program extends Resource {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** What an ONNX file says about its model, such as an OCR model's alphabet. */
  readonly metadata: Readonly<Record<string, string>>;
  readonly #functions: CallbackTable;
  #isBusy = false;

  /** @internal */
  constructor(runtime: Runtime, handle: Pointer, functions = new CallbackTable()) {
    super(runtime, PROGRAM, handle);
    this.#functions = functions;
    const { c, heap } = runtime;
    const readAll = <Entry>(
      find: typeof c.iso_program_input,
      read: (heap: Heap, at: Pointer) => Entry,
    ) => {
      const entries = [];
      for (let at; (at = find(handle, entries.length));) entries.push(read(heap, at));
      return entries;
    };
    this.inputs = readAll(c.iso_program_input, readPort);
    this.outputs = readAll(c.iso_program_output, readPort);
    this.metadata = Object.fromEntries(readAll(c.iso_program_metadata, readMetadata));
  }

  /** The first output for the only input. */
  run(input: Tensor): Tensor;
  /** Outputs by name, for all inputs by name. An initializer that is an input may be among them. */
  // eslint-disable-next-line @typescript-eslint/unified-signatures -- `map` needs the next one
  run(inputs: Inputs, options: RunOptions | undefined): NamedTensors;
  run(inputs: Inputs): NamedTensors;
  run(input: Tensor | Inputs, options?: unknown): Tensor | NamedTensors {
    const { runtime } = this.ref;
    const { c } = runtime;
    const outputs = wantedOutputs(options);
    if (!(input instanceof Tensor)) return this.runWhile(input, outputs);
    if (outputs) throw invalid("run: to choose outputs, give the inputs by name");
    const t = handleOf(runtime, TENSOR, input, "run: input");
    const run = (program: Pointer): Pointer => c.iso_program_run(program, c.iso_copy(t));
    return new Tensor(runtime, this.#enter("run", run, c.iso_free));
  }

  /** @internal The run is cancelled once `shouldContinue` gives false. */
  runWhile(inputs: Inputs, outputs?: string[], shouldContinue?: () => boolean): NamedTensors {
    const run = () => this.runStore(this.storeOf(inputs), outputs, shouldContinue);
    return this.ref.runtime.ownership.scope(run, "run");
  }

  /** @internal The inputs of a run as one object, which is cheap to keep while the run waits. */
  storeOf(inputs: Inputs): Weights {
    return storeOf(this.ref.runtime, inputs, "run: input");
  }

  /** @internal Needs a scope. */
  runStore(inputs: Weights, outputs?: string[], shouldContinue?: () => boolean): NamedTensors {
    const { runtime } = this.ref;
    const { c } = runtime;
    const user =
      shouldContinue && this.#functions.add("shouldContinue", () => Number(shouldContinue()));
    return this.#runNamed("run", inputs, (program, store) =>
      runtime.frame(() => {
        const options = writeRunOptions(
          runtime,
          outputs,
          shouldContinue && c.iso_web_callback_canceller(),
          user,
        );
        return c.iso_program_run_with(program, store, options);
      }),
    );
  }

  /** Runs on named inputs, times each compiled node, and tells how the program has planned. */
  profile(inputs: Inputs): { outputs: NamedTensors; nodes: NodeTime[]; planning: Planning } {
    const { runtime } = this.ref;
    const { c, heap } = runtime;
    const nodes: NodeTime[] = [];
    const run = (program: Pointer, store: Pointer): Pointer => {
      const user = this.#functions.add("reporter", (node) => nodes.push(readNodeTime(heap, node)));
      return c.iso_program_profile(program, store, c.iso_web_reporter(), user);
    };
    const outputs = runtime.ownership.scope(
      () => this.#runNamed("profile", storeOf(runtime, inputs, "profile: input"), run),
      "profile",
    );
    const planning = runtime.frame(() => {
      const at = runtime.temporary(heap.structs.iso_planning.sizeof, "profile");
      c.iso_program_planning(at, handleOf(runtime, PROGRAM, this, "profile: the program"));
      return readPlanning(heap, at);
    });
    return { outputs, nodes, planning };
  }

  /** The bytes that a run needs for its intermediate results and outputs, at the latest shapes. */
  memory(): number {
    const { runtime } = this.ref;
    return Number(
      runtime.c.iso_program_memory(handleOf(runtime, PROGRAM, this, "memory: the program")),
    );
  }

  /** Saves it as ONNX: to a file in Node, or without a path to bytes. */
  save(): Promise<Uint8Array>;
  save(path: string | URL): Promise<void>;
  async save(...path: [] | [string | URL]): Promise<unknown> {
    if (path.length === 0) return Promise.resolve(this.encode());
    const { runtime } = this.ref;
    const { c } = runtime;
    return saveFile(runtime, "save", path[0], (name) =>
      this.#enter("save", (program) => c.iso_save_program(name, program), c.iso_problem_free),
    );
  }

  /** @internal */
  encode(): Uint8Array {
    const { runtime } = this.ref;
    const { c } = runtime;
    return collectBytes(runtime, "save", (bytes) =>
      this.#enter("save", (program) => c.iso_encode_program(program, bytes), c.iso_problem_free),
    );
  }

  override dispose(): void {
    if (this.#isBusy) throw invalid("dispose: the program is running");
    super.dispose();
  }

  /** Makes a call in which C may call the model, or the functions that the model applied. */
  #enter(
    method: string,
    call: (program: Pointer) => Pointer,
    discard: (result: Pointer) => void,
  ): Pointer {
    const { runtime } = this.ref;
    const program = handleOf(runtime, PROGRAM, this, `${method}: the program`);
    if (this.#isBusy) throw invalid(`${method}: a program cannot be used from inside itself`);
    this.#isBusy = true;
    try {
      return runtime.callbacks.during(this.#functions, () => call(program), discard);
    } finally {
      this.#isBusy = false;
    }
  }

  #runNamed(
    method: string,
    inputs: Weights,
    call: (program: Pointer, inputs: Pointer) => Pointer,
  ): NamedTensors {
    const { runtime } = this.ref;
    const run = (program: Pointer): Pointer => call(program, inputs.ref.handle);
    return tensorsIn(new Weights(runtime, this.#enter(method, run, runtime.c.iso_weights_free)));
  }
}

/** Makes the call of a model on these inputs, as `Callbacks.tracing` does. */
type Tracer = (inputs: Inputs, call: () => unknown) => unknown;

/** `model` is what C calls, with a store that it lends and the input or inputs. */
function compileWith(
  runtime: Runtime,
  model: (trace: Tracer, w: Weights, given: Pointer) => Pointer,
  start: (model: Pointer, user: number) => Pointer,
): Program {
  const { c, callbacks } = runtime;
  const table = new CallbackTable();
  const trace: Tracer = (inputs, call) => callbacks.tracing(table, inputs, call, "compile: model");
  const user = table.add("model", (w, given) =>
    runtime.ownership.scope(
      () => model(trace, new Weights(runtime, w, true), given),
      "compile: model",
    ),
  );
  const call = (): Pointer => start(c.iso_web_model(), user);
  return new Program(runtime, callbacks.during(table, call, c.iso_program_free), table);
}

/** @internal */
export function compile(
  runtime: Runtime,
  model: Model,
  weights: Weights,
  example: Tensor,
  options: unknown,
): Program {
  asFunction(model, "compile: model");
  const { c } = runtime;
  const keep = (y: unknown): Pointer =>
    c.iso_copy(handleOf(runtime, TENSOR, y, "compile: the model's result"));
  return runtime.frame(() => {
    const cOptions = writeProgramOptions(runtime, options, "compile: options");
    const store = handleOf(runtime, WEIGHTS, weights, "compile: w");
    const x = handleOf(runtime, TENSOR, example, "compile: example");
    return compileWith(
      runtime,
      (trace, w, given) => {
        const input = new Tensor(runtime, given);
        return keep(trace({ input }, () => model(w, input)));
      },
      (cModel, user) => c.iso_compile(cModel, store, c.iso_copy(x), user, cOptions),
    );
  });
}

/** @internal */
export function compileNamed(
  runtime: Runtime,
  model: NamedModel,
  weights: Weights,
  examples: Inputs,
  options: unknown,
): Program {
  asFunction(model, "compileNamed: model");
  const { c } = runtime;
  const keep = (results: unknown): Pointer =>
    c.iso_copy_weights(storeOf(runtime, results, "compileNamed: the model's result").ref.handle);
  const compileInFrame = (): Program => {
    const cOptions = writeProgramOptions(runtime, options, "compileNamed: options");
    const store = handleOf(runtime, WEIGHTS, weights, "compileNamed: w");
    const { handle } = storeOf(runtime, examples, "compileNamed: example").ref;
    return compileWith(
      runtime,
      (trace, w, given) => {
        const inputs = tensorsIn(new Weights(runtime, given, true));
        return keep(trace(inputs, () => model(w, inputs)));
      },
      (cModel, user) => c.iso_compile_named(cModel, store, handle, user, cOptions),
    );
  };
  return runtime.ownership.scope(() => runtime.frame(compileInFrame), "compileNamed");
}
