/** C's structs, written as temporaries from checked values. web/binding.c asserts the offsets. */
import type { Pointer } from "../web/exports.js";
import type { Heap } from "../web/heap.js";
import { asArray, asBoolean, asChoice, asInt, asLong, asNumber, asOptions } from "./checks.js";
import { isPlainObject, wrong } from "./checks.js";
import type { Runtime } from "./runtime.js";
import type { Dims, DType, NodeTime, Port } from "./types.js";

const MAX_RANK = 8;
export const DIMS_BYTES = 72;
/** C's activation kinds, in their order. */
const ACTIVATIONS = [
  "identity",
  "relu",
  "relu6",
  "leakyRelu",
  "sigmoid",
  "silu",
  "tanh",
  "hardSigmoid",
  "hardSwish",
  "gelu",
  "geluTanh",
];
const LEAKY_RELU = ACTIVATIONS.indexOf("leakyRelu");

export const DTYPES = ["f32", "i64"] as const;
export const IMAGE_KEYS = ["width", "height", "fit", "mean", "std", "fill"] as const;
export const PROGRAM_KEYS = ["memoryLimit", "noWinograd"] as const;

export const dtypeOf = (index: number): DType => (index === 0 ? "f32" : "i64");

export function writeDims(runtime: Runtime, value: unknown, what: string): Pointer {
  const dims = asArray(value, what, "an array of integers");
  const at = runtime.struct(DIMS_BYTES, what);
  // A longer list keeps its length, for C to refuse.
  runtime.heap.setI32(at, Math.min(dims.length, 2 ** 31 - 1));
  for (let axis = 0; axis < Math.min(dims.length, MAX_RANK); axis++) {
    runtime.heap.setI64(at + 8 + 8 * axis, asLong(dims[axis], `${what}[${axis}]`));
  }
  return at;
}

export function readDims(heap: Heap, at: Pointer): Dims {
  const dims = [];
  for (let axis = 0; axis < heap.i32(at); axis++) dims.push(Number(heap.i64(at + 8 + 8 * axis)));
  return Object.freeze(dims);
}

function setActivation(heap: Heap, at: Pointer, value: unknown, what: string): void {
  if (isPlainObject(value)) {
    const { leakyRelu } = asOptions(value, what, ["leakyRelu"]);
    heap.setI32(at, LEAKY_RELU);
    heap.setF32(at + 4, asNumber(leakyRelu, `${what}.leakyRelu`));
  } else if (value === "leakyRelu") {
    throw wrong(what, "{ leakyRelu: slope }", value);
  } else {
    heap.setI32(at, asChoice(value, what, ACTIVATIONS));
  }
}

export function writeActivation(runtime: Runtime, value: unknown, what: string): Pointer {
  const at = runtime.struct(8, what);
  setActivation(runtime.heap, at, value, what);
  return at;
}

/** `count` values: those of a list, or a number or a shorter list repeated. */
function repeated(value: unknown, count: number, what: string): unknown[] {
  const list: unknown[] = Array.isArray(value) ? value : [value];
  if (count % list.length !== 0) throw wrong(what, `a number or an array of ${count}`, value);
  return Array.from({ length: count }, (_, i) => list[i % list.length]);
}

/** In C a zero asks for the default, which here is said by leaving the option out. */
function asPositive(value: unknown, what: string): number {
  if (asInt(value, what) === 0) throw wrong(what, "at least 1", value);
  return value as number;
}

const CONV_FIELDS = [
  ["stride", 2, asPositive],
  ["dilation", 2, asPositive],
  ["padding", 4, asInt],
  ["outputPadding", 2, asInt],
  ["groups", 1, asPositive],
] as const;

export function writeConvOptions(runtime: Runtime, value: unknown, what: string): Pointer {
  const options = asOptions(value, what, [...CONV_FIELDS.map(([key]) => key), "activation"]);
  const at = runtime.struct(88, what);
  let field = at;
  for (const [key, count, check] of CONV_FIELDS) {
    const name = `${what}.${key}`;
    if (options[key] !== undefined) {
      repeated(options[key], count, name).forEach((each, i) => {
        runtime.heap.setI32(field + 4 * i, check(each, name));
      });
    }
    field += 4 * count;
  }
  setActivation(runtime.heap, field, options.activation ?? "identity", `${what}.activation`);
  return at;
}

export function writeImageOptions(runtime: Runtime, value: unknown, what: string): Pointer {
  const options = asOptions(value, what, IMAGE_KEYS);
  const { width, height, fit = "stretch", mean = 0, std = 1, fill = 0 } = options;
  const at = runtime.struct(80, what);
  const { heap } = runtime;
  if (width !== undefined) heap.setI32(at, asPositive(width, `${what}.width`));
  if (height !== undefined) heap.setI32(at + 4, asPositive(height, `${what}.height`));
  heap.setI32(at + 8, asChoice(fit, `${what}.fit`, ["stretch", "crop", "letterbox"]));
  repeated(mean, 3, `${what}.mean`).forEach((each, channel) => {
    heap.setF32(at + 12 + 4 * channel, asNumber(each, `${what}.mean`));
  });
  repeated(std, 3, `${what}.std`).forEach((each, channel) => {
    if (each === 0) throw wrong(`${what}.std`, "a number to divide by", each);
    heap.setF32(at + 24 + 4 * channel, asNumber(each, `${what}.std`));
  });
  heap.setF32(at + 36, asNumber(fill, `${what}.fill`));
  return at;
}

export function writeProgramOptions(runtime: Runtime, value: unknown, what: string): Pointer {
  const { memoryLimit = 0, noWinograd = false } = asOptions(value, what, PROGRAM_KEYS);
  const at = runtime.struct(80, what);
  runtime.heap.setI64(at, asLong(memoryLimit, `${what}.memoryLimit`));
  runtime.heap.setI32(at + 8, Number(asBoolean(noWinograd, `${what}.noWinograd`)));
  return at;
}

export function writeSettings(runtime: Runtime, threads: number, arithmetic?: string): Pointer {
  const at = runtime.struct(80, "init");
  const name = arithmetic ? runtime.text(arithmetic, "init") : 0;
  runtime.heap.setI32(at, threads);
  runtime.heap.setI32(at + 4, name);
  return at;
}

export function readPort(heap: Heap, at: Pointer): Port {
  const shape = readDims(heap, at + 8);
  const dimNames = shape.map((_, axis) => {
    const name = heap.i32(at + 80 + 4 * axis);
    return name ? heap.text(name) : null;
  });
  return {
    name: heap.text(heap.i32(at)),
    dtype: dtypeOf(heap.i32(at + 4)),
    shape: heap.i32(at + 8) < 0 ? null : shape,
    dimNames,
  };
}

export function readNodeTime(heap: Heap, at: Pointer): NodeTime {
  return {
    operation: heap.text(heap.i32(at)),
    shape: readDims(heap, at + 8),
    milliseconds: heap.f64(at + 80),
    flops: heap.f64(at + 88),
  };
}

/** A copy of what `fill` leaves in an `iso_bytes`; `fill` returns a problem or null. */
export function collectBytes(
  runtime: Runtime,
  what: string,
  fill: (bytes: Pointer) => Pointer,
): Uint8Array {
  return runtime.frame(() => {
    const at = runtime.struct(8, what);
    runtime.check(fill(at));
    try {
      return runtime.heap.bytes(runtime.heap.i32(at), runtime.heap.i32(at + 4) >>> 0).slice();
    } finally {
      runtime.c.iso_bytes_free(at);
    }
  });
}
