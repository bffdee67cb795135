// What the table of cases cannot show: text, and results that are lists.
import assert from "node:assert/strict";
import { test } from "node:test";
import { init } from "isotensor";

const iso = await init({ threads: 1 });
const lines = (t) => t.format().split("\n");

test("format lays values out as NumPy does, and toString stays short", () => {
  const t = iso.arange(4, 8).reshape([2, 2, 2]).swapAxes(1, 2);
  const expected = ["[[[ 4,  6],", "  [ 5,  7]],", "", " [[ 8, 10],", "  [ 9, 11]]]"];
  assert.deepEqual(lines(t), ["f32 [2, 2, 2]", ...expected]);
  assert.equal(iso.format(t), t.format());
  assert.equal(`${t}`, "Tensor f32 [2, 2, 2]");
  assert.deepEqual(lines(iso.full([], 1 / 3)), ["f32 []", "0.333333"]);
  assert.deepEqual(lines(iso.zeros([10 ** 6, 0])), ["f32 [1000000, 0]", "[]"]);
});

test("format shows each type's values", () => {
  const shown = (values, dtype) => lines(iso.fromList([values.length], values, dtype))[1];
  assert.equal(
    shown([NaN, -Infinity, -0, 1e-45]),
    "[       nan,       -inf,         -0, 1.4013e-45]",
  );
  assert.equal(lines(iso.full([], NaN).neg())[1], "nan");
  assert.equal(shown([2n ** 63n - 1n]), "[9223372036854775807]");
  assert.equal(shown([1700000000.125], "f64"), "[1700000000.125]");
  assert.equal(shown([1.5, -2], "bf16"), "[1.5,  -2]");
  assert.equal(shown([true, false], "bool"), "[1, 0]");
});

test("format shows the edges of a large tensor", () => {
  const row = "[0, 0, 0, ..., 0, 0, 0]";
  const rows = [`[${row},`, ` ${row},`, ` ${row},`, " ...,", ` ${row},`, ` ${row},`, ` ${row}]`];
  assert.deepEqual(lines(iso.zeros([]).broadcastTo([10000, 10000])).slice(1), rows);
  assert.ok(!iso.zeros([1000]).format().includes("..."));
});

test("a placeholder has no values to show, and cannot be a mask", () => {
  for (const model of [(w, x) => x.format(), (w, x) => x.booleanMask(x)])
    assert.throws(() => iso.compile(model, iso.newWeights(), iso.ones([2])), {
      code: "ISO_NO_VALUES",
    });
});

test("split gives every part in its type, and leaks none when it fails", () => {
  const t = iso.fromList(
    [12],
    Uint8Array.from({ length: 12 }, (_, i) => i),
    "u8",
  );
  const parts = t.split(Array(12).fill(1), 0);
  assert.deepEqual(iso.concat(parts, 0).toList(), t.toList());
  const before = iso.memory().tensors;
  assert.throws(() => t.split([5, 5], 0), { code: "ISO_SHAPE_MISMATCH" });
  for (const sizes of [[], 3, [6, "6"]]) assert.throws(() => t.split(sizes, 0), /split: sizes/);
  assert.equal(iso.memory().tensors, before);
});
