import type { Pointer } from "../web/exports.js";
import type { Heap } from "../web/heap.js";
import { CallbackTable } from "./callbacks.js";
import { asFunction, asNames, asOptions, invalid, isPlainObject, wrong } from "./checks.js";
import { refusePromise } from "./ownership.js";
import { handleOf, type Kind, Resource } from "./resource.js";
import type { Runtime } from "./runtime.js";
import { saveFile } from "./saving.js";
import { collectBytes, readMetadata, readNodeTime, readPort } from "./structs.js";
import { writeProgramOptions, writeRunOptions } from "./structs.js";
import { type AnyTensor, Tensor, TENSOR } from "./tensor.js";
import type { DeclaredPort, DType, ElementType, NodeTime, RunOptions } from "./types.js";
import { type Model, Weights, WEIGHTS } from "./weights.js";

/** @internal */
export const PROGRAM: Kind = {
  name: "Program",
  check: "iso_check_program",
  free: "iso_program_free",
};

export type NamedTensors<Type extends ElementType = DType> = Record<string, Tensor<Type>>;
type Inputs = Readonly<NamedTensors<ElementType>>;

/** A primitive is no mistake: `tensors.map(program.run, program)` passes an index. */
function wantedOutputs(options: unknown): string[] | undefined {
  if (typeof options !== "object") return undefined;
  return asNames(asOptions(options, "run: options", ["outputs"]).outputs, "run: options.outputs");
}

/**
 * A model compiled for speed: traced, fused, weights packed, memory planned. `Type` is the element
 * type of its outputs.
 */
export class Program<Type extends ElementType = DType> extends Resource {
  readonly inputs: readonly DeclaredPort[];
  readonly outputs: readonly DeclaredPort<Type>[];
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
    this.inputs = readAll(c.iso_program_input, readPort) as DeclaredPort[];
    this.outputs = readAll(c.iso_program_output, readPort) as DeclaredPort<Type>[];
    this.metadata = Object.fromEntries(readAll(c.iso_program_metadata, readMetadata));
  }

  /** The first output for the only input. */
  run(input: AnyTensor): Tensor<Type>;
  /** Outputs by name, for all inputs by name. An initializer that is an input may be among them. */
  run(inputs: Inputs, options: RunOptions | undefined): NamedTensors<Type>;
  // eslint-disable-next-line @typescript-eslint/unified-signatures -- `map` needs one without options
  run(inputs: Inputs): NamedTensors<Type>;
  run(input: AnyTensor | Inputs, options?: unknown): Tensor<Type> | NamedTensors<Type> {
    const { runtime } = this.claim;
    const { c } = runtime;
    const outputs = wantedOutputs(options);
    if (!(input instanceof Tensor)) {
      return this.#runNamed("run", input, (program, store) =>
        runtime.frame(() =>
          c.iso_program_run_with(program, store, writeRunOptions(runtime, outputs)),
        ),
      );
    }
    if (outputs) throw invalid("run: to choose outputs, give the inputs by name");
    const t = handleOf(runtime, TENSOR, input, "run: input");
    const run = (program: Pointer): Pointer => c.iso_program_run(program, c.iso_copy(t));
    return new Tensor<Type>(runtime, this.#enter("run", run, c.iso_free));
  }

  /** Runs on named inputs, and times each compiled node. */
  profile(inputs: Inputs): { outputs: NamedTensors<Type>; nodes: NodeTime[] } {
    const { c, heap } = this.claim.runtime;
    const nodes: NodeTime[] = [];
    const outputs = this.#runNamed("profile", inputs, (program, store) => {
      const user = this.#functions.add("reporter", (node) => nodes.push(readNodeTime(heap, node)));
      return c.iso_program_profile(program, store, c.iso_web_reporter(), user);
    });
    return { outputs, nodes };
  }

  /** The bytes that a run needs for its intermediate results and outputs, at the latest shapes. */
  memory(): number {
    const { runtime } = this.claim;
    return Number(
      runtime.c.iso_program_memory(handleOf(runtime, PROGRAM, this, "memory: the program")),
    );
  }

  /** Saves it as ONNX: to a file in Node, or without a path to bytes. */
  save(): Promise<Uint8Array>;
  save(path: string | URL): Promise<void>;
  async save(...path: [] | [string | URL]): Promise<unknown> {
    if (path.length === 0) return Promise.resolve(this.encode());
    const { runtime } = this.claim;
    const { c } = runtime;
    return saveFile(runtime, "save", path[0], (name) =>
      this.#enter("save", (program) => c.iso_save_program(name, program), c.iso_problem_free),
    );
  }

  /** @internal */
  encode(): Uint8Array {
    const { runtime } = this.claim;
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
    const { runtime } = this.claim;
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
    inputs: unknown,
    call: (program: Pointer, inputs: Pointer) => Pointer,
  ): NamedTensors<Type> {
    const { runtime } = this.claim;
    const { c } = runtime;
    if (!isPlainObject(inputs)) throw wrong(`${method}: inputs`, "tensors by name", inputs);
    return runtime.ownership.scope(() => {
      const given = new Weights(runtime, c.iso_new_weights());
      for (const [name, t] of Object.entries(inputs)) {
        handleOf(runtime, TENSOR, t, `${method}: input ${JSON.stringify(name)}`);
        given.put(name, t as Tensor);
      }
      const run = (program: Pointer): Pointer => call(program, given.claim.handle);
      const results = new Weights(runtime, this.#enter(method, run, c.iso_weights_free));
      const outputs = results.weightNames().map((name) => [name, results.get(name)]);
      return Object.fromEntries(outputs) as NamedTensors<Type>;
    }, method);
  }
}

/** Calls the model for C, which lends the store, gives the input and takes the result. */
function trace(
  runtime: Runtime,
  table: CallbackTable,
  model: Model,
  w: Pointer,
  x: Pointer,
): Pointer {
  const { callbacks } = runtime;
  const outer = callbacks.trace;
  try {
    return runtime.ownership.scope(() => {
      const input = new Tensor(runtime, x);
      callbacks.trace = { table, inputKey: input.toString(), functionCount: 0 };
      const result = model(new Weights(runtime, w, true), input);
      refusePromise(result, "compile: model");
      return runtime.c.iso_copy(handleOf(runtime, TENSOR, result, "compile: the model's result"));
    }, "compile: model");
  } finally {
    callbacks.trace = outer;
  }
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
  const table = new CallbackTable();
  const user = table.add("model", (w, x) => trace(runtime, table, model, w, x));
  return runtime.frame(() => {
    const { c } = runtime;
    const cOptions = writeProgramOptions(runtime, options, "compile: options");
    const w = handleOf(runtime, WEIGHTS, weights, "compile: w");
    const x = handleOf(runtime, TENSOR, example, "compile: example");
    const call = (): Pointer => c.iso_compile(c.iso_web_model(), w, c.iso_copy(x), user, cOptions);
    return new Program(runtime, runtime.callbacks.during(table, call, c.iso_program_free), table);
  });
}
