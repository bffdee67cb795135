/** From JavaScript's arrays to tensors. */
import { iso_dtype, iso_storage } from "generated:abi";
import { IsoError } from "../web/error.js";
import { asLong, asNumber, classOf, wrong } from "./checks.js";
import type { Runtime } from "./runtime.js";
import { writeDims } from "./structs.js";
import { Tensor } from "./tensor.js";

type TypedArray = Float32Array | BigInt64Array;

/** Checked values in a typed array, which is of bigints just if the tensor is to be "i64". */
export function asValues(values: unknown, what: string): TypedArray {
  const longs = (list: ArrayLike<unknown>) => BigInt64Array.from(list, (x) => asLong(x, each));
  const each = `${what}: each element`;
  if (Array.isArray(values)) {
    if (typeof values[0] === "bigint") return longs(values);
    const list = new Float32Array(values.length);
    for (let i = 0; i < list.length; i++) list[i] = asNumber(values[i], each);
    return list;
  }
  const type = classOf(values);
  if (!ArrayBuffer.isView(values) || type === "DataView") {
    throw wrong(what, "a flat array or a typed array", values);
  }
  const list = values as TypedArray;
  return type === "Int32Array" || type === "BigUint64Array" ? longs(list) : list;
}

/** Copies the values once, straight into the tensor's storage. */
export function fromStorage(
  runtime: Runtime,
  shape: unknown,
  values: unknown,
  name: string,
): Tensor {
  const list = asValues(values, `${name}: values`);
  const wide = classOf(list) === "BigInt64Array";
  return runtime.frame(() => {
    const { c, heap } = runtime;
    const dims = writeDims(runtime, shape, `${name}: shape`);
    const storage = runtime.struct(iso_storage, name);
    const dtype = wide ? iso_dtype.i64 : iso_dtype.f32;
    const problem = c.iso_new_storage(dtype, Math.min(list.length, 2 ** 32 - 1), storage);
    runtime.check(problem);
    if (list.length > 0) {
      const at = heap.i32(storage + iso_storage.data);
      if (wide) heap.i64List(at, list.length).set(list as BigInt64Array);
      else heap.f32List(at, list.length).set(list as Float32Array);
    }
    return new Tensor(runtime, c.iso_from_storage(dims, storage));
  });
}

/** C's iso_from_list would copy a second time, so this only borrows its name for errors. */
export function fromList(runtime: Runtime, shape: unknown, values: unknown): Tensor {
  try {
    return fromStorage(runtime, shape, values, "fromList");
  } catch (error) {
    if (!(error instanceof IsoError)) throw error;
    throw new IsoError(error.code, error.message.replace(/^(new|from)_storage/, "from_list"));
  }
}
