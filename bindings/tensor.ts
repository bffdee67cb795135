import { iso_dims } from "generated:abi";
import type { Pointer } from "../web/exports.js";
import { asChoice, asLong, asNumber } from "./checks.js";
import { handleOf, type Kind, Resource } from "./resource.js";
import type { Runtime } from "./runtime.js";
import { DTYPES, dtypeOf, readDims } from "./structs.js";
import type { Dims, DType, Long, Pixels } from "./types.js";

/** @internal */
export const TENSOR: Kind = { name: "Tensor", check: "iso_check", free: "iso_free" };

/** A row-major value that nothing changes. Operations borrow it and give a new one. */
export class Tensor extends Resource {
  #shape: Dims | undefined;

  /** @internal */
  constructor(runtime: Runtime, handle: Pointer) {
    super(runtime, TENSOR, handle);
  }

  get shape(): Dims {
    return this.#use("shape", (runtime, t) => {
      if (this.#shape) return this.#shape;
      const at = runtime.temporary(iso_dims.sizeof, "shape");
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

  get dtype(): DType {
    return this.#use("dtype", ({ c }, t) => dtypeOf(c.iso_dtype_of(t)));
  }

  /** A second handle on the same values, in constant time, to be disposed on its own. */
  copy(): Tensor {
    return this.#use("copy", (runtime, t) => new Tensor(runtime, runtime.c.iso_copy(t)));
  }

  /** The limit on threads that `withWorkers` set, or 0. */
  workers(): number {
    return this.#use("workers", ({ c }, t) => c.iso_workers(t));
  }

  /** A copy of the values in row-major order: in the tensor's type, or cast to `dtype`. */
  toList(dtype: "f32"): Float32Array;
  toList(dtype: "i64"): BigInt64Array;
  toList(dtype?: DType): Float32Array | BigInt64Array;
  toList(dtype?: DType): Float32Array | BigInt64Array {
    return this.#use("toList", (runtime, t) => {
      const { c, heap } = runtime;
      const { count } = this;
      const wide = this.#readsI64(dtype, "toList");
      let at = wide === (this.dtype === "i64") ? c.iso_web_values(t) : 0;
      if (!at) {
        at = runtime.temporary(count * (wide ? 8 : 4), "toList");
        runtime.check((wide ? c.iso_to_list_i64 : c.iso_to_list)(t, at, count));
      }
      return (wide ? heap.i64List(at, count) : heap.f32List(at, count)).slice();
    });
  }

  /** The value of a tensor with exactly one element: in the tensor's type, or cast to `dtype`. */
  item(dtype: "f32"): number;
  item(dtype: "i64"): bigint;
  item(dtype?: DType): number | bigint;
  item(dtype?: DType): number | bigint {
    return this.#readOne("item", dtype, ({ c }, t, wide, at) =>
      (wide ? c.iso_item_i64 : c.iso_item)(t, at),
    );
  }

  /** One element, by row-major index: in the tensor's type, or cast to `dtype`. */
  readFlat(index: Long, dtype: "f32"): number;
  readFlat(index: Long, dtype: "i64"): bigint;
  readFlat(index: Long, dtype?: DType): number | bigint;
  readFlat(index: Long, dtype?: DType): number | bigint {
    return this.#readOne("readFlat", dtype, ({ c }, t, wide, at) =>
      (wide ? c.iso_read_flat_i64 : c.iso_read_flat)(t, asLong(index, "readFlat: index"), at),
    );
  }

  /** A tensor like this one, with `value` at a row-major index. It copies all the values. */
  writeFlat(index: Long, value: number | bigint): Tensor {
    return this.#use("writeFlat", (runtime, t) => {
      const { c } = runtime;
      const where = asLong(index, "writeFlat: index");
      const what = "writeFlat: value";
      if (typeof value === "bigint" || (this.dtype === "i64" && Number.isSafeInteger(value))) {
        const long = asLong(value, what);
        return new Tensor(runtime, c.iso_write_flat_i64(c.iso_copy(t), where, long));
      }
      asNumber(value, what);
      return new Tensor(runtime, c.iso_write_flat(c.iso_copy(t), where, value));
    });
  }

  /** `toList()`: a view of the engine's memory would go stale, so the buffer is always a copy. */
  intoStorage(): Float32Array | BigInt64Array {
    return this.toList();
  }

  /** The same as `intoStorage`, since every failure throws. */
  expectStorage(): Float32Array | BigInt64Array {
    return this.toList();
  }

  /** One image, CHW or NCHW with 1, 3 or 4 channels of values from 0 to 1, as RGBA bytes. */
  toImage(): Pixels & { data: Uint8ClampedArray<ArrayBuffer> } {
    return this.#use("toImage", (runtime, t) => {
      const [height = 0, width = 0] = this.shape.slice(-2);
      const size = 4 * height * width;
      const at = runtime.temporary(size, "toImage");
      runtime.check(runtime.c.iso_to_image(t, at, size));
      return { data: new Uint8ClampedArray(runtime.heap.bytes(at, size)), width, height };
    });
  }

  /** For example "Tensor f32 [2, 3]". */
  override toString(): string {
    if (!this.claim.handle || this.claim.runtime.isDisposed) return "Tensor (disposed)";
    return `Tensor ${this.dtype} [${this.shape.join(", ")}]`;
  }

  #use<Result>(name: string, action: (runtime: Runtime, t: Pointer) => Result): Result {
    const { runtime } = this.claim;
    const t = handleOf(runtime, TENSOR, this, `${name}: the tensor`);
    return runtime.frame(() => action(runtime, t));
  }

  #readsI64(dtype: DType | undefined, name: string): boolean {
    return DTYPES[asChoice(dtype ?? this.dtype, `${name}: dtype`, DTYPES)] === "i64";
  }

  #readOne(
    name: string,
    dtype: DType | undefined,
    read: (runtime: Runtime, t: Pointer, wide: boolean, value: Pointer) => Pointer,
  ): number | bigint {
    return this.#use(name, (runtime, t) => {
      const wide = this.#readsI64(dtype, name);
      const at = runtime.temporary(8, name);
      runtime.check(read(runtime, t, wide, at));
      return wide ? runtime.heap.i64(at) : runtime.heap.f32(at);
    });
  }
}

Object.assign(Tensor.prototype, {
  [Symbol.for("nodejs.util.inspect.custom")](this: Tensor): string {
    return this.toString();
  },
});
