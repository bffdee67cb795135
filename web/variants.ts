/**
 * The four modules, {fused, unfused} x {threads, single}, differ in a few bytes. So a page
 * downloads one and patches it, and a bundler that cannot split code does not ship all four.
 */

/** Where the build found the bytes that differ. */
export interface Landmarks {
  /** The flags of the imported memory's limits. */
  memoryFlags: number;
  codeStart: number;
  codeEnd: number;
}

export interface Binary extends Landmarks {
  bytes: Uint8Array<ArrayBuffer>;
}

const HAS_MAXIMUM = 1;
const RELAXED_MADD = [0xfd, 0x85, 0x02];
const BITSELECT_AND_NOP = [0xfd, 0x52, 0x01];

/** Atomic instructions are valid on any memory, and one thread never waits. */
export function withoutSharedMemory(binary: Binary): Binary {
  const bytes = binary.bytes.slice();
  bytes[binary.memoryFlags] = HAS_MAXIMUM;
  return { ...binary, bytes };
}

/** The build checks that these bytes occur in the code as that instruction only. */
export function findRelaxedInstructions({ bytes, codeStart, codeEnd }: Binary): number[] {
  const found = [];
  const [prefix, low, high] = RELAXED_MADD;
  for (let at = codeStart; at < codeEnd; at++) {
    if (bytes[at] === prefix && bytes[at + 1] === low && bytes[at + 2] === high) found.push(at);
  }
  return found;
}

/**
 * An engine without relaxed SIMD rejects a module that holds it, even in code that never runs. An
 * instruction of the same type and length takes its place. That also fails the probe in
 * platform.c, so the fused kernels are never chosen.
 */
export function withoutRelaxedSimd(binary: Binary): Binary {
  const bytes = binary.bytes.slice();
  for (const at of findRelaxedInstructions(binary)) bytes.set(BITSELECT_AND_NOP, at);
  return { ...binary, bytes };
}
