import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** The values of a version 1, float32 .npy file, read without the library under test. */
export function readFloats(path) {
  const bytes = readFileSync(path);
  return new Float32Array(Uint8Array.from(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
}

/** Every element is within 1e-4 x (|expected| + RMS of expected). Gives the worst such factor. */
export function assertClose(actual, expected) {
  assert.equal(actual.length, expected.length);
  const rms = Math.sqrt(expected.reduce((sum, value) => sum + value ** 2, 0) / expected.length);
  const error = (value, i) => Math.abs(actual[i] - value) / (Math.abs(value) + rms);
  const worst = expected.reduce((most, value, i) => Math.max(most, error(value, i)), 0);
  assert.ok(worst <= 1e-4, `the worst element is off by ${worst}`);
  return worst;
}

export function assertSameBits(actual, expected) {
  assert.equal(actual.length, expected.length);
  const [a, b] = [actual, expected].map((values) => new Uint32Array(values.buffer));
  const first = a.findIndex((bits, i) => bits !== b[i]);
  assert.equal(first, -1, `element ${first} is ${actual[first]}, not ${expected[first]}`);
}
