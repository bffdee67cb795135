import type { Pointer } from "./exports.js";

export const PAGE_BYTES = 65536;

const decoder = /* @__PURE__ */ new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * The module's memory. Any call into C may grow it and so detach every view: ask for a view after
 * the call and do not keep it.
 */
export class Heap {
  readonly #memory: WebAssembly.Memory;
  #view: DataView;

  constructor(memory: WebAssembly.Memory) {
    this.#memory = memory;
    this.#view = new DataView(memory.buffer);
  }

  /** Only the calling thread allocates, so this is the one place where the memory grows. */
  growTo(size: number): boolean {
    const pages = this.#view.byteLength / PAGE_BYTES;
    const needed = Math.ceil(size / PAGE_BYTES) - pages;
    // Growing is slow, so take a quarter more where there is room.
    for (const count of [needed + (pages >> 2), needed]) {
      try {
        this.#memory.grow(count);
      } catch {
        continue;
      }
      this.#view = new DataView(this.#memory.buffer);
      return true;
    }
    return false;
  }

  /**
   * Only the collector frees a module's memory, and it overlooks shared memory when it decides to
   * run. It does count this buffer, whose pages are never touched and so cost nothing.
   */
  hastenCollection(): void {
    try {
      new ArrayBuffer(this.#view.byteLength);
    } catch {
      // A refusal serves too: the garbage collector runs before a buffer is refused.
    }
  }

  bytes(at: Pointer, count: number): Uint8Array {
    return new Uint8Array(this.#view.buffer, at >>> 0, count);
  }

  list<List>(
    type: new (buffer: ArrayBufferLike, offset: number, count: number) => List,
    at: Pointer,
    count: number,
  ): List {
    return new type(this.#view.buffer, at >>> 0, count);
  }

  i32(at: Pointer): number {
    return this.#view.getInt32(at >>> 0, true);
  }

  i64(at: Pointer): bigint {
    return this.#view.getBigInt64(at >>> 0, true);
  }

  f32(at: Pointer): number {
    return this.#view.getFloat32(at >>> 0, true);
  }

  f64(at: Pointer): number {
    return this.#view.getFloat64(at >>> 0, true);
  }

  setU8(at: Pointer, value: number): void {
    this.#view.setUint8(at >>> 0, value);
  }

  setI32(at: Pointer, value: number): void {
    this.#view.setInt32(at >>> 0, value, true);
  }

  setI64(at: Pointer, value: bigint): void {
    this.#view.setBigInt64(at >>> 0, value, true);
  }

  setF32(at: Pointer, value: number): void {
    this.#view.setFloat32(at >>> 0, value, true);
  }

  /** A C string. NULs among the first `length` bytes do not end it. */
  text(at: Pointer, length = 0): string {
    while (this.#view.getUint8((at >>> 0) + length)) length++;
    // TextDecoder refuses shared memory, hence the copy.
    return decoder.decode(this.bytes(at, length).slice());
  }
}
