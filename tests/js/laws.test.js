import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { init } from "isotensor";

const iso = await init();

const countOf = (shape) => shape.reduce((a, b) => a * b, 1);
const shapes = fc.array(fc.nat(5), { maxLength: 4 });
const listOf = (count, element) => fc.array(element, { minLength: count, maxLength: count });
const arrayOf = (shape, element = fc.float()) =>
  fc.record({ shape: fc.constant(shape), values: listOf(countOf(shape), element) });
const tensorOf = ({ shape, values }) => iso.fromList(shape, values);
const plain = (t) => ({ shape: [...t.shape], values: [...t.toList()] });

function law(name, arbitrary, check) {
  test(name, () => {
    const property = fc.property(arbitrary, (drawn) => void iso.scope(() => check(drawn)));
    fc.assert(property, { seed: 1, numRuns: 200 });
    assert.equal(iso.memory().tensors, 0);
  });
}

law(
  "any floats come back with the same bits",
  shapes.chain((shape) => arrayOf(shape)),
  (array) => {
    assert.deepEqual(plain(tensorOf(array)), { ...array });
  },
);

law(
  "arithmetic rounds as Math.fround does, and borrows its operands",
  shapes.chain((shape) => fc.tuple(arrayOf(shape), arrayOf(shape.slice(1)))),
  ([a, b]) => {
    const [x, y] = [a, b].map(tensorOf);
    const operations = {
      add: (p, q) => p + q,
      sub: (p, q) => p - q,
      mul: (p, q) => p * q,
      div: (p, q) => p / q,
      maximum: Math.max,
      minimum: Math.min,
    };
    for (const [name, naive] of Object.entries(operations)) {
      const values = a.values.map((p, i) => Math.fround(naive(p, b.values[i % b.values.length])));
      assert.deepEqual(plain(x[name](y)), { shape: a.shape, values });
    }
    assert.deepEqual([plain(x), plain(y)], [{ ...a }, { ...b }]);
  },
);

law(
  "64-bit integers multiply exactly, and wrap",
  listOf(2, fc.bigInt64Array({ minLength: 9, maxLength: 9 })),
  ([a, b]) => {
    const product = iso.fromList([9], a).mul(iso.fromList([9], b));
    assert.deepEqual(
      product.toList(),
      a.map((value, i) => value * b[i]),
    );
  },
);

law(
  "the inverse order undoes a transpose",
  shapes.chain((shape) =>
    fc.tuple(arrayOf(shape), fc.shuffledSubarray([...shape.keys()], { minLength: shape.length })),
  ),
  ([array, order]) => {
    const inverse = order.map((_, axis) => order.indexOf(axis));
    const moved = tensorOf(plain(tensorOf(array).transpose(order)));
    assert.deepEqual(plain(moved.transpose(inverse)), { ...array });
  },
);

const finite = fc.float({ min: -9, max: 9, noNaN: true });

law(
  "a row has the same bits alone or in a batch",
  listOf(3, fc.integer({ min: 1, max: 20 })).chain(([rows, inputs, outputs]) =>
    fc.tuple(arrayOf([rows, inputs], finite), arrayOf([outputs, inputs], finite), fc.nat(rows - 1)),
  ),
  ([batch, weight, row]) => {
    const model = (x) => x.linear(tensorOf(weight), null).layerNorm(null, null, 1e-5).softmax(1);
    const rowOf = (x) => x.slice(0, row, 1, 1);
    assert.deepEqual(plain(model(rowOf(tensorOf(batch)))), plain(rowOf(model(tensorOf(batch)))));
  },
);
