/**
 * Outputs that stay in the engine until they are read, so that a cache goes back in without a copy.
 * Most clients never dispose of a tensor, and finalizers do not run inside a loop of awaits. So past
 * a budget the values that have been idle the longest move to arrays, which the collector frees.
 */
import type { Port, Dims, DType } from "isotensor";
import type { Tensor } from "onnxruntime-common";
import { elementBytes } from "../elements.js";
import { copyBlock, countOf, zerosLike } from "./blocks.js";
import { OrtTensor, type List, tensorOf, typeNameOf } from "./tensors.js";

/** The most that is held, besides the latest run's inputs and outputs. */
const BUDGET_BYTES = 32 * 2 ** 20;

/** Copying less than this is cheaper than keeping track of it. */
const LEAST_HELD_BYTES = 4096;

/** A tensor of the shared engine, or one in a session's worker. */
export interface Stored {
  readonly shape: Dims;
  readonly dtype: DType;
  toList(): List;
  /** Whether it is an input of the same run that has grown in place. */
  startsWith(start: this): boolean;
  dispose(): void;
}

const bytesOf = ({ shape, dtype }: Stored): number => countOf(shape) * elementBytes(dtype);

export const fits = (shape: Dims, pattern: Dims): boolean =>
  shape.length === pattern.length && pattern.every((n, axis) => n < 0 || n === shape[axis]);

function mayBeFedBack(t: Stored, inputs: readonly Port[]): boolean {
  const { dtype, shape } = t;
  return inputs.some((port) => port.dtype === dtype && fits(shape, port.shape ?? shape));
}

/** The values that are in the engine, with the least recently used first. */
const resident = new Map<Values, Stored>();
let residentBytes = 0;

/**
 * A cache that grows in place is one `Values` at every length: each earlier output is the first
 * part of the latest. So those that the client drops cost nothing, and are never copied.
 */
class Values {
  shape: Dims = [];
  bytes = 0;
  /** The outputs that have been neither read nor disposed of. */
  readers = 0;
  #list: List = new Uint8Array();

  /** Takes over a tensor whose first elements are the values held so far, and frees those. */
  hold(t: Stored): void {
    this.free();
    this.shape = t.shape;
    this.bytes = bytesOf(t);
    resident.set(this, t);
    residentBytes += this.bytes;
  }

  read(shape: Dims): List {
    const list = resident.get(this)?.toList();
    if (list?.length === countOf(shape)) return list;
    const whole = { list: list ?? this.#list, shape: this.shape };
    const start = zerosLike(whole.list, shape);
    copyBlock(start, whole);
    return start.list;
  }

  moveOut(): void {
    this.#list = this.read(this.shape);
    this.free();
  }

  free(): void {
    resident.get(this)?.dispose();
    if (resident.delete(this)) residentBytes -= this.bytes;
  }
}

const haveSameBytes = (a: unknown, b: unknown): boolean =>
  ArrayBuffer.isView(a) &&
  ArrayBuffer.isView(b) &&
  a.buffer === b.buffer &&
  a.byteLength === b.byteLength;

/** An output that has not been read yet. It becomes an ordinary tensor when it is. */
class HeldTensor extends OrtTensor {
  /**
   * `Tensor` keeps its data in the field `cpuData`. Cloning, posting and spreading read an object's
   * own fields and not its class's getters, so that field is what reads the values. They stay held,
   * because transformers.js looks at this field of every feed, and puts float16 in another view.
   */
  static readonly #cpuData = {
    enumerable: true,
    configurable: true,
    get(this: HeldTensor) {
      const list = this.#data ? undefined : this.#values?.read(this.#shape);
      if (list) this.#data = tensorOf(this.#dtype, list, this.#shape).data;
      return this.#data;
    },
    set(this: HeldTensor, data: Tensor["data"] | undefined) {
      if (!haveSameBytes(data, this.#data)) this.#settle();
      this.#data = data;
    },
  };

  #data: Tensor["data"] | undefined;
  readonly #dtype: DType;
  readonly #shape: Dims;
  #values: Values | undefined;

  constructor(dtype: DType, values: Values) {
    const type = typeNameOf(dtype);
    super(type, (type === "float16" ? new Uint16Array() : []) as List, [0]);
    Object.defineProperty(this, "cpuData", HeldTensor.#cpuData);
    this.dims = [...values.shape];
    this.size = countOf(values.shape);
    this.#dtype = dtype;
    this.#shape = values.shape;
    this.#values = values;
    values.readers++;
  }

  /** A tensor's held values, if it spans all of them and the client has not changed its `dims`. */
  static valuesOf(t: object): Values | undefined {
    if (!(#values in t)) return undefined;
    const whole = t.#values?.shape;
    return whole && fits(t.#shape, whole) && fits(t.dims, whole) ? t.#values : undefined;
  }

  override get data(): Tensor["data"] {
    const data = super.data;
    this.#settle();
    return data;
  }

  /** The client may write to the array, so the engine's values no longer count. */
  #settle(): void {
    if (this.#values && --this.#values.readers === 0) this.#values.free();
    this.#values = undefined;
  }
}

/** Tracks the held values that one run takes and gives. */
export class Holder<Own extends Stored> {
  readonly #isOwn: (t: Stored) => t is Own;
  readonly #fed = new Map<Values, Own>();
  readonly #used = new Set<Values>();

  /** `isOwn` tells whether a tensor lies where this run computes. */
  constructor(isOwn: (t: Stored) => t is Own) {
    this.#isOwn = isOwn;
  }

  /** The stored tensor for a feed, if it has one. It stays the holder's. */
  find(feed: Tensor): Own | undefined {
    const values = HeldTensor.valuesOf(feed);
    const t = values && resident.get(values);
    if (!t || !this.#isOwn(t)) return undefined;
    resident.delete(values);
    resident.set(values, t);
    this.#fed.set(values, t);
    this.#used.add(values);
    return t;
  }

  /** Gives the run's outputs, and keeps to the budget. It holds what `keep` makes of an output. */
  finish(
    outputs: Record<string, Own>,
    inputs: readonly Port[],
    keep: (t: Own) => Own,
  ): Record<string, Tensor> {
    const results = Object.entries(outputs).map(([name, t]): [string, Tensor] => [
      name,
      bytesOf(t) >= LEAST_HELD_BYTES && mayBeFedBack(t, inputs)
        ? this.#hold(keep(t))
        : tensorOf(t.dtype, t.toList(), t.shape),
    ]);
    let allowed = BUDGET_BYTES;
    for (const values of this.#used) allowed += values.bytes;
    for (const values of resident.keys()) {
      if (residentBytes <= allowed) break;
      if (!this.#used.has(values)) values.moveOut();
    }
    return Object.fromEntries(results);
  }

  #hold(t: Own): Tensor {
    const values = this.#grownInto(t) ?? new Values();
    values.hold(t);
    this.#used.add(values);
    return new HeldTensor(t.dtype, values) as unknown as Tensor;
  }

  #grownInto(t: Own): Values | undefined {
    for (const [values, start] of this.#fed) {
      if (resident.get(values) !== start || !t.startsWith(start)) continue;
      this.#fed.delete(values);
      return values;
    }
    return undefined;
  }
}
