// Element types other than "f32" and "i64". Typed arrays and NumPy give the expected values.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createRunner, init } from "isotensor";
import { root, run, scratchFolder } from "../outside/support.js";
import { failure } from "./support/common.js";

const iso = await init({ threads: 1 });
const path = join(scratchFolder(), "declared.onnx");
run("python", ["-B", join(root, "tests/js/declared_model.py"), path]);

const TIME = 1_700_000_000.125; // as a float32 it would lose its fraction, and more
const LISTS = {
  f32: Float32Array.of(0.1, -0, 3, NaN),
  i64: BigInt64Array.of(-(2n ** 63n), 2n ** 63n - 1n, 0n, 1n),
  f64: Float64Array.of(TIME, -0, 5e-324, NaN),
  f16: Uint16Array.of(0x3c00, 0xc100, 0x0001, 0x7c00),
  bf16: Uint16Array.of(0x3f80, 0xc020, 0x0001, 0x7f80),
  bool: Uint8Array.of(1, 0, 0, 1),
  i8: Int8Array.of(-128, 127, 0, 1),
  u8: Uint8Array.of(255, 128, 0, 1),
  i16: Int16Array.of(-32768, 32767, 0, 1),
  u16: Uint16Array.of(65535, 32768, 0, 1),
  i32: Int32Array.of(-(2 ** 31), 2 ** 31 - 1, 0, 1),
  u32: Uint32Array.of(2 ** 32 - 1, 2 ** 31, 0, 1),
  u64: BigUint64Array.of(2n ** 63n - 1n, 2n ** 53n + 1n, 0n, 1n),
};
const VALUES = { f16: [1, -2.5, 2 ** -24, Infinity], bf16: [1, -2.5, 2 ** -133, Infinity] };

for (const [dtype, list] of Object.entries(LISTS)) {
  test(`${dtype} goes in and out exactly, in its own array or as plain values`, () => {
    const before = iso.memory();
    iso.scope(() => {
      const values = VALUES[dtype] ?? [...list];
      for (const t of [iso.fromStorage([2, 2], list, dtype), iso.fromList([2, 2], values, dtype)]) {
        assert.equal(`${t}`, `Tensor ${dtype} [2, 2]`);
        assert.deepEqual(t.toList(), list);
        assert.deepEqual(t.copy().intoStorage(), list);
        assert.deepEqual(
          [0, 1, 2, 3].map((i) => t.readFlat(i)),
          values,
        );
      }
      assert.equal(iso.fromList([], values.slice(0, 1), dtype).item(), values[0]);
      assert.deepEqual(iso.fromList([0], [], dtype).toList(), list.slice(0, 0));
    });
    assert.deepEqual(iso.memory(), before);
  });
}

test("naming a type for other values, or for a read, casts them", () => {
  const numbers = [300.7, -1.5, 0, 70000];
  const t = iso.fromList([2, 2], numbers, "f64");
  for (const dtype of ["f32", "i8", "u8", "i16", "u16", "i32", "u32"]) {
    const expected = LISTS[dtype].constructor.from(numbers);
    assert.deepEqual(iso.fromList([4], Float64Array.from(numbers), dtype).toList(), expected);
    assert.deepEqual(t.cast(dtype).toList(), expected);
    assert.deepEqual(t.toList(dtype), expected);
    assert.equal(t.readFlat(1, dtype), expected[1]);
  }
  const transposed = iso.arange(0, 4).reshape([2, 2]).swapAxes(0, 1);
  assert.deepEqual(transposed.toList("u8"), Uint8Array.of(0, 2, 1, 3));
  assert.equal(transposed.readFlat(1, "f64"), 2);
  for (const flags of [[true, false], [0.5, 0], Uint8Array.of(2, 0), Uint8ClampedArray.of(2, 0)]) {
    assert.deepEqual(iso.fromList([2], flags, "bool").toList(), Uint8Array.of(1, 0));
  }
  assert.equal(iso.fromList([], Int32Array.of(2 ** 31 - 1), "f64").item(), 2 ** 31 - 1);
});

test("a typed array alone gives f32 or i64, and so does arithmetic", () => {
  for (const [dtype, list] of Object.entries(LISTS)) {
    const alone = ["i64", "i32", "u64"].includes(dtype) ? "i64" : "f32";
    assert.equal(iso.fromList([4], list).dtype, alone, dtype);
    const t = iso.fromList([4], list, dtype);
    const widened = ["i64", "i32", "u32", "u64"].includes(dtype) ? "i64" : "f32";
    for (const result of [t.add(t), t.sum(), t.writeFlat(0, 1)]) {
      assert.equal(result.dtype, widened, dtype);
    }
  }
  assert.equal(
    iso
      .fromList([1], [0], "i32")
      .writeFlat(0, 2 ** 24 + 1)
      .item(),
    2n ** 24n + 1n,
  );
});

test("moving elements keeps their type", () => {
  for (const [dtype, list] of Object.entries(LISTS)) {
    const t = iso.fromList([4], list, dtype);
    const [a, b, c, d] = list;
    for (const [moved, expected] of [
      [t.reshape([2, 2]).swapAxes(0, 1).withWorkers(1), [a, c, b, d]],
      [t.flip([0]).transpose([0]), [d, c, b, a]],
      [iso.concat([t.slice(0, 1, 1, 1).broadcastTo([2]), t], 0), [b, b, a, b, c, d]],
      [t.setSlice(0, 0, t.gather(iso.fromList([1], [2n]), 0)), [c, b, c, d]],
      [t.padEdge([1], [0]).pad([0], [0], 0), [a, a, b, c, d]],
    ]) {
      assert.deepEqual(moved.toList(), list.constructor.from(expected), dtype);
    }
  }
});

test("an unknown type, and a u64 that no i64 holds, are refused", () => {
  const unknown = failure("INVALID_ARGUMENT", /dtype must be one of "f32", "i64", "f64",.*"u64"/);
  assert.throws(() => iso.fromList([1], [1], "float64"), unknown);
  assert.throws(() => iso.ones([1]).toList("constructor"), unknown);
  assert.throws(() => iso.fromList([1], BigUint64Array.of(2n ** 63n), "u64"), /fits 64 bits/);
  assert.throws(() => iso.fromList([1], [-1], "u64"), /uint64/);
  assert.throws(() => iso.full([], -1).item("u64"), /uint64/);
  assert.throws(() => iso.fromList([1], [true], "u8"), /must be a number, not true/);
});

test("NumPy reads a saved tensor in its type", async () => {
  const file = join(scratchFolder(), "times.npy");
  await iso.saveNpy(file, iso.fromList([1], [TIME], "f64"));
  const script = "import numpy, sys; a = numpy.load(sys.argv[1]); print(a.dtype, a.tolist())";
  assert.equal(run("python", ["-c", script, file]), `float64 [${TIME}]\n`);
});

const INPUTS = {
  time: { shape: [2], dtype: "f64", data: Float64Array.of(TIME, 0.1) },
  level: { shape: [2], dtype: "u8", data: Buffer.from([255, 3]) },
  flag: { shape: [2], dtype: "bool", data: [true, false] },
  half: { shape: [2], dtype: "f16", data: Uint16Array.of(0x3c00, 0xc100) },
};
const DECLARED = {
  same_time: { shape: [2], dtype: "f64", data: Float64Array.of(TIME, 0.1) },
  count: { shape: [2], dtype: "i32", data: Int32Array.of(255, 3) },
  other_flag: { shape: [2], dtype: "bool", data: Uint8Array.of(0, 1) },
  negated: { shape: [2], dtype: "f16", data: Uint16Array.of(0xbc00, 0x4100) },
};
const WIDENED = {
  same_time: { shape: [2], data: Float32Array.of(TIME, 0.1) },
  count: { shape: [2], data: BigInt64Array.of(255n, 3n) },
  other_flag: { shape: [2], data: Float32Array.of(0, 1) },
  negated: { shape: [2], data: Float32Array.of(-1, 2.5) },
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const typesOf = (ports) => ports.map((port) => `${port.dtype}/${port.declaredDtype}`).join(" ");

function assertPorts({ inputs, outputs }, expectedOutputs) {
  assert.equal(typesOf(inputs), "f32/f64 f32/u8 f32/bool f32/f16");
  assert.equal(typesOf(outputs), expectedOutputs);
}

test("a program takes declared types, and gives them only with declaredTypes", async () => {
  const inputs = mapValues(INPUTS, ({ shape, data, dtype }) => iso.fromList(shape, data, dtype));
  const plain = await iso.loadProgram(path);
  assertPorts(plain, "f32/f64 i64/i32 f32/bool f32/f16");
  const widened = mapValues(plain.run(inputs), (t) => ({ shape: t.shape, data: t.toList() }));
  assert.deepEqual(widened, WIDENED);

  const options = { declaredTypes: true };
  for (const program of [
    await iso.loadProgram(path, options),
    iso.decodeProgram(readFileSync(path), options),
  ]) {
    assertPorts(program, "f64/f64 i32/i32 bool/bool f16/f16");
    const describe = (t) => ({ shape: t.shape, dtype: t.dtype, data: t.toList() });
    assert.deepEqual(mapValues(program.run(inputs), describe), DECLARED);
  }
  const wrong = { ...inputs, level: inputs.level.cast("i8") };
  assert.throws(() => plain.run(wrong), failure("TYPE_MISMATCH", /"level" must be .*, not i8/));
  await assert.rejects(iso.loadProgram(path, { declaredTypes: 1 }), /must be true or false/);
});

test("so does a runner", async (t) => {
  const plain = await createRunner(path, { threads: 1 });
  t.after(plain.dispose);
  assertPorts(plain, "f32/f64 i64/i32 f32/bool f32/f16");
  assert.deepEqual(await plain.run(INPUTS), WIDENED);

  const declared = await createRunner(path, { threads: 1, declaredTypes: true });
  t.after(declared.dispose);
  assertPorts(declared, "f64/f64 i32/i32 bool/bool f16/f16");
  assert.deepEqual(await declared.run(INPUTS), DECLARED);
  const { same_time } = await declared.run({
    ...INPUTS,
    time: { shape: [2], data: INPUTS.time.data },
  });
  assert.deepEqual(same_time.data, Float64Array.from(WIDENED.same_time.data));
});
