import { iso_dtype } from "generated:abi";
import type { Pointer } from "../web/exports.js";
import { asArray, asBoolean, asInt, asLong, asNumber, asOptions, invalid } from "./checks.js";
import { asDType, asWhole, dtypeOf, type List, readList, valueOf } from "./elements.js";
import { handleOf, type Kind, Resource } from "./resource.js";
import type { Runtime } from "./runtime.js";
import { collectBytes, readDims } from "./structs.js";
import type { Dims, DType, Int, ListOf, Long, Pixels, Scalar } from "./types.js";

/** @internal */
export const TENSOR: Kind = { name: "Tensor", check: "iso_check", free: "iso_free" };

export interface RecurrentOptions {
  /** The first hidden state, [batch, hidden]. By default zeros. */
  hidden?: Tensor | undefined;
  /** The same for an LSTM's cell state. */
  cell?: Tensor | undefined;
  /** An integer for each sequence. Past its length it gives zeros. */
  lengths?: Tensor | undefined;
  /** The input and the output start with the batch, not the time. */
  batchFirst?: boolean | undefined;
  /** Each sequence is read from its end. */
  reverse?: boolean | undefined;
}

/** A layer's weight_ih, weight_hh, bias_ih and bias_hh, as PyTorch has them. */
export type RecurrentArguments = [
  inputWeight: Tensor,
  stateWeight: Tensor,
  inputBias: Tensor | null,
  stateBias: Tensor | null,
  options?: RecurrentOptions,
];

/** A row-major value. Operations borrow it and give a new one, and only `writeSlice` changes it. */
export class Tensor<Type extends DType = DType> extends Resource {
  #shape: Dims | undefined;
  #dtype: DType | undefined;

  /** @internal */
  constructor(runtime: Runtime, handle: Pointer) {
    super(runtime, TENSOR, handle);
  }

  get shape(): Dims {
    return this.#use("shape", (runtime, t) => {
      if (this.#shape) return this.#shape;
      const at = runtime.temporary(runtime.structs.iso_dims.sizeof, "shape");
      runtime.c.iso_shape(at, t);
      return (this.#shape = readDims(runtime.heap, at));
    });
  }

  get rank(): number {
    return this.shape.length;
  }

  /** The number of elements. */
  get count(): number {
    return this.shape.reduce((product, extent) => product * extent, 1);
  }

  get dtype(): Type {
    return this.#use("dtype", ({ c }, t) => (this.#dtype ??= dtypeOf(c.iso_dtype_of(t))) as Type);
  }

  /** A second handle on the same values, in constant time, to be disposed on its own. */
  copy(): Tensor<Type> {
    return this.#use("copy", (runtime, t) => new Tensor<Type>(runtime, runtime.c.iso_copy(t)));
  }

  /** @internal Whether `start`, a live tensor of this engine, is a view of the first elements. */
  startsWith(start: Tensor): boolean {
    const { runtime, handle } = this.ref;
    return runtime.c.iso_web_starts_with(handle, start.ref.handle) !== 0;
  }

  /** The limit on threads that `withWorkers` set, or 0. */
  workers(): number {
    return this.#use("workers", ({ c }, t) => c.iso_workers(t));
  }

  /** A copy of the values in row-major order: in the tensor's type, or cast to `dtype`. */
  toList<As extends DType>(dtype: As): ListOf[As];
  toList(dtype?: Type): ListOf[Type];
  toList(dtype?: DType): List {
    return this.#use("toList", (runtime, t) => {
      const { c, heap } = runtime;
      const type = asDType(dtype ?? this.dtype, "toList: dtype");
      const copyOut = (at: Pointer): List => readList(heap, type, at, this.count);
      const at = type === this.dtype && c.iso_web_values(t);
      if (at) return copyOut(at);
      const listed = new Tensor(runtime, c.iso_web_row_major(t, iso_dtype[type]));
      try {
        return copyOut(c.iso_web_values(listed.ref.handle));
      } finally {
        listed.dispose();
      }
    });
  }

  /** The value of a tensor with exactly one element: in the tensor's type, or cast to `dtype`. */
  item<As extends DType>(dtype: As): ListOf[As][number];
  item(dtype?: Type): ListOf[Type][number];
  item(dtype?: DType): number | bigint {
    return this.#readOne("item", dtype, ({ c }, t, at) => [0n, c.iso_item(t, at)]);
  }

  /** One element, by row-major index: in the tensor's type, or cast to `dtype`. */
  readFlat<As extends DType>(index: Long, dtype: As): ListOf[As][number];
  readFlat(index: Long, dtype?: Type): ListOf[Type][number];
  readFlat(index: Long, dtype?: DType): number | bigint {
    return this.#readOne("readFlat", dtype, ({ c }, t, at) => {
      const where = asLong(index, "readFlat: index");
      return [where, c.iso_read_flat(t, where, at)];
    });
  }

  /** A tensor like this one, with `value` at a row-major index. It copies all the values. */
  writeFlat(index: Long, value: Scalar): Tensor<Type> {
    return this.#use("writeFlat", (runtime, t) => {
      const { c } = runtime;
      const where = asLong(index, "writeFlat: index");
      const what = "writeFlat: value";
      if (typeof value === "bigint") {
        const long = asWhole(value, what, this.dtype);
        return new Tensor<Type>(runtime, c.iso_write_flat_i64(c.iso_copy(t), where, long));
      }
      asNumber(value, what);
      return new Tensor<Type>(runtime, c.iso_write_flat(c.iso_copy(t), where, value));
    });
  }

  /**
   * `setSlice` in place, with `part` cast to this tensor's type. Copies and views keep their values:
   * while there are any, the first write copies the whole tensor.
   */
  writeSlice(axis: Int, start: Long, part: Tensor): void {
    this.#use("writeSlice", (runtime, t) => {
      const { c } = runtime;
      const where = [asInt(axis, "writeSlice: axis"), asLong(start, "writeSlice: start")] as const;
      const from = handleOf(runtime, TENSOR, part, "writeSlice: part");
      runtime.check(c.iso_write_slice(t, ...where, c.iso_copy(from)));
    });
  }

  /** One layer and direction of PyTorch's LSTM, for [time, batch, features], and its last states. */
  lstm(...layer: RecurrentArguments): { output: Tensor; hidden: Tensor; cell: Tensor } {
    return this.#recur("lstm", ["hidden", "cell"], layer);
  }

  /** The same for PyTorch's GRU. */
  gru(...layer: RecurrentArguments): { output: Tensor; hidden: Tensor } {
    return this.#recur("gru", ["hidden"], layer);
  }

  /** `toList()`: a view of the engine's memory would go stale, so the buffer is always a copy. */
  intoStorage(): ListOf[Type] {
    return this.toList();
  }

  /** The same as `intoStorage`, since every failure throws. */
  expectStorage(): ListOf[Type] {
    return this.toList();
  }

  /** One image, CHW or NCHW with 1, 3 or 4 channels of values from 0 to 1, as RGBA bytes. */
  toImage(): Pixels & { data: Uint8ClampedArray<ArrayBuffer> } {
    return this.#use("toImage", (runtime, t) => {
      const [height = 0, width = 0] = this.shape.slice(-2);
      const size = 4 * height * width;
      const at = runtime.temporary(size, "toImage");
      runtime.check(runtime.c.iso_to_image(t, at, size));
      return { data: runtime.heap.read(Uint8ClampedArray, at, size), width, height };
    });
  }

  /** Parts of these sizes along an axis. The sizes must add up to its extent. */
  split(sizes: readonly Long[], axis: Int): Tensor<Type>[] {
    const what = "split: sizes";
    const longs = Array.from(asArray(sizes, what, "an array"), (size) => asLong(size, what));
    return this.#use("split", (runtime, t) => {
      const { c, heap } = runtime;
      const count = longs.length;
      if (!count) throw invalid(`${what} is empty`);
      const along = asInt(axis, "split: axis");
      const at = runtime.temporary(8 * count, what);
      const parts = runtime.temporary(heap.wordBytes * count, what);
      heap.write(BigInt64Array, at, longs);
      c.iso_split(c.iso_copy(t), at, count, along, parts);
      let adopted = 0;
      const next = (): Pointer => heap.word(parts + heap.wordBytes * adopted++);
      try {
        return longs.map(() => new Tensor<Type>(runtime, next()));
      } finally {
        while (adopted < count) c.iso_free(next());
      }
    });
  }

  /** The type, shape and values, for people to read. A large tensor shows only its edges. */
  format(): string {
    return this.#use("format", (runtime, t) => {
      const text = collectBytes(runtime, "format", (bytes) => runtime.c.iso_format(t, bytes));
      return new TextDecoder().decode(text);
    });
  }

  /** For example "Tensor f32 [2, 3]". */
  override toString(): string {
    if (!this.ref.handle || this.ref.runtime.isDisposed) return "Tensor (disposed)";
    return `Tensor ${this.dtype} [${this.shape.join(", ")}]`;
  }

  #use<Result>(name: string, action: (runtime: Runtime, t: Pointer) => Result): Result {
    const { runtime } = this.ref;
    const t = handleOf(runtime, TENSOR, this, `${name}: the tensor`);
    return runtime.frame(() => action(runtime, t));
  }

  #recur<State extends "hidden" | "cell">(name: "lstm" | "gru", states: State[], layer: unknown[]) {
    const what = `${name}: options`;
    const optional = [...states, "lengths" as const];
    const options = { ...asOptions(layer[4], what, [...optional, "batchFirst", "reverse"]) };
    const { runtime } = this.ref;
    const recur = (_: Runtime, x: Pointer) => {
      const { c, heap } = runtime;
      const type = runtime.structs.iso_recurrent_options;
      const last = runtime.words([0, 0], what);
      const lastCell = last + heap.wordBytes;
      const at = runtime.struct(type, what, {
        last_hidden: last,
        last_cell: states[1] ? lastCell : 0,
      });
      heap.setU8(
        at + type.batch_first,
        Number(asBoolean(options.batchFirst ?? false, `${what}.batchFirst`)),
      );
      heap.setU8(at + type.reverse, Number(asBoolean(options.reverse ?? false, `${what}.reverse`)));
      // C uses up the copies, so every check comes before the first is made.
      const operands = ["inputWeight", "stateWeight", "inputBias", "stateBias"].map((key, i) =>
        i > 1 && layer[i] === null ? 0 : handleOf(runtime, TENSOR, layer[i], `${name}: ${key}`),
      );
      optional
        .filter((key) => options[key] !== undefined)
        .map(
          (key) => [type[key], handleOf(runtime, TENSOR, options[key], `${what}.${key}`)] as const,
        )
        .forEach(([field, t]) => {
          heap.setWord(at + field, c.iso_copy(t));
        });
      const y = c[`iso_${name}`](
        ...[x, ...operands].map((t) => (t ? c.iso_copy(t) : c.iso_none())),
        at,
      );
      const results = [y, heap.word(last), heap.word(lastCell)];
      try {
        const adopted = ["output", ...states].map((key) => [
          key,
          new Tensor(runtime, results.shift() ?? 0),
        ]);
        return Object.fromEntries(adopted) as Record<State | "output", Tensor>;
      } finally {
        for (const unused of results) c.iso_free(unused);
      }
    };
    return runtime.ownership.scope(() => this.#use(name, recur), name);
  }

  /** `readF32` checks the request, and gives the element's index and C's problem. */
  #readOne(
    name: string,
    dtype: DType | undefined,
    readF32: (runtime: Runtime, t: Pointer, value: Pointer) => [bigint, Pointer],
  ): number | bigint {
    return this.#use(name, (runtime, t) => {
      const { c, heap } = runtime;
      const type = asDType(dtype ?? this.dtype, `${name}: dtype`);
      const at = runtime.temporary(8, name);
      const [index, problem] = readF32(runtime, t, at);
      runtime.check(problem);
      if (type === "f32") return heap.f32(at);
      c.iso_web_element(t, index, iso_dtype[type], at);
      return valueOf(heap, type, at);
    });
  }
}

Object.assign(Tensor.prototype, {
  [Symbol.for("nodejs.util.inspect.custom")](this: Tensor): string {
    return this.toString();
  },
});
