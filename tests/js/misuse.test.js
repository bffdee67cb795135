// Each mistake gets a clear error, leaks nothing and leaves the engine usable.
import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import * as fc from "fast-check";
import { init, IsoError } from "isotensor";
import { digits } from "../../examples/digits/digits.js";
import { signatures } from "../../web/build/lists.js";
import { digitsFile, failure, runScript } from "./support/common.js";

const iso = await init({ maxMemory: 64 * 2 ** 20 });
const x = iso.ones([1, 1, 4, 4]);
const empty = iso.newWeights();
const weights = await iso.loadWeights(digitsFile("weights"));
const before = iso.memory();

const refuses = (action, message, code = "INVALID_ARGUMENT") =>
  assert.throws(() => iso.scope(action), failure(code, message));

afterEach(() => {
  assert.deepEqual(iso.memory(), before);
  assert.equal(
    iso.scope(() => x.add(x).sum().item()),
    32,
  );
});

test("a wrong type names the function, the parameter and what was given", () => {
  refuses(() => x.add("1"), 'add: b must be a Tensor object, not "1"');
  refuses(() => x.matmul(Promise.resolve(x)), /b must be .* \(is an await missing\?\)/);
  refuses(() => x.softmax(), "softmax: axis must be an integer, not undefined");
  refuses(() => x.softmax(2 ** 32), /axis must be an integer that fits 32 bits/);
  refuses(() => x.reshape([4, 0.5]), "reshape: shape[1] must be an integer, not 0.5");
  refuses(() => x.sum(1), "sum: too many arguments; it takes (t)");
  refuses(() => x.conv2d(x, null, 1, 0, "ReLU"), /activation must be one of "identity", "relu"/);
  refuses(() => x.conv2dWith(x, null, { strides: 2 }), /has no field "strides"; it has stride,/);
  refuses(() => x.conv2dWith(x, null, { stride: 0 }), /stride must be at least 1, not 0/);
  refuses(() => iso.concat([x, empty], 0), /parts\[1\] must be a Tensor object, not a Weights/);
  refuses(() => iso.fromList([1, 1], [[1]]), /each element must be a number, not an array of 1/);
  refuses(() => iso.fromImage({ data: new Uint8Array(5), width: 1, height: 1 }), /has 5 bytes/);
  refuses(() => empty.take("a\0b"), /name must be well-formed text without NUL/);
  refuses(() => iso.compile(() => 1, empty, x), /the model's result must be a Tensor object/);
  refuses(() => x.apply(() => "1"), /apply: fn's result must be a number/);
});

test("arbitrary arguments give a result or an IsoError", () => {
  const names = Object.keys(iso).filter(
    (name) => typeof iso[name] === "function" && !/^(dispose|load|save|put|keep|output)/.test(name),
  );
  const arity = new Map(signatures().map(({ name, parameters }) => [name, parameters.length]));
  const small = fc.integer({ min: -2, max: 4 });
  const value = fc.oneof(
    { arbitrary: fc.constant(x), weight: 3 },
    small,
    fc.array(small, { maxLength: 9 }),
    fc.constantFrom(empty, null, "relu", "i64", 2 ** 31 - 1, 2n ** 62n, [2 ** 40], Math.abs),
    fc.anything({ withBigInt: true, withTypedArray: true, withNullPrototype: true, maxDepth: 1 }),
  );
  const values = fc.array(value, { minLength: 6, maxLength: 6 });
  const property = fc.property(fc.constantFrom(...names), values, (name, given) => {
    // Math.abs stands for a scalar function, and would choke on what a model is given.
    fc.pre(!/^(run|compile)/.test(name) || given[0] !== Math.abs);
    try {
      iso.scope(() => void iso[name](...given.slice(0, arity.get(name))));
    } catch (error) {
      if (!(error instanceof IsoError)) throw error;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20_000 });
});

test("a disposed tensor, one from another engine and a disposed engine are refused", async () => {
  const gone = iso.ones([1]);
  gone.dispose();
  refuses(() => x.add(gone), /^add: b has been disposed/);
  refuses(() => gone.shape, /has been disposed/);

  const other = await init({ threads: 1 });
  const foreign = other.ones([1]);
  refuses(() => x.add(foreign), "add: b belongs to another engine");
  refuses(() => iso.toList(foreign), /belongs to another engine/);
  other.dispose();
  refuses(() => foreign.toList(), "the engine has been disposed");
  refuses(() => other.ones([1]), "the engine has been disposed");
  foreign.dispose();
});

test("a missing weight and a wrong shape are named", () => {
  const misspelt = (w) => w.take("conv1.wieght");
  refuses(() => iso.run(misspelt, weights, x), /"conv1.wieght".*"conv1.weight"/, "MISSING_NAME");
  refuses(() => iso.run(digits, weights, iso.ones([1, 3, 28, 28])), /3, 28, 28/, "SHAPE_MISMATCH");
  const sum = () => iso.ones([2]).add(iso.ones([3]));
  refuses(sum, "add: shapes [2] and [3] do not broadcast", "SHAPE_MISMATCH");
  refuses(() => iso.fromList([2], [1]), /^from_list: /, "SHAPE_MISMATCH");
});

test("what a callback throws comes out of the call, and ends the calling", () => {
  const mine = new RangeError("mine");
  let calls = 0;
  const fail = () => {
    calls++;
    throw mine;
  };
  const throwsMine = (action) =>
    assert.throws(
      () => iso.scope(action),
      (error) => error === mine,
    );
  throwsMine(() => x.apply(fail));
  assert.equal(calls, 1);
  throwsMine(() => x.applyIndexed(fail));
  throwsMine(() => x.conv2dCustom(x, null, 1, 0, fail));
  throwsMine(() => iso.run((w, x) => fail(x.neg()), weights, x));
  throwsMine(() => iso.compile((w, x) => fail(x.neg()), weights, x));
  throwsMine(() => iso.compile((w, x) => x.apply(fail), weights, x).run(x));
  iso.scope(() => {
    const program = iso.compile((w, x) => (x.rank === 1 ? fail() : x.sum()), weights, x);
    throwsMine(() => program.run(iso.ones([2])));
    assert.equal(program.run(x).item(), 16);
  });
});

test("a callback cannot pull the ground from under C", () => {
  refuses(() => x.apply(() => iso.dispose()), /the engine is in the middle of a call/);
  const endless = () => x.apply(endless);
  refuses(endless, /callbacks nest more than/, "LIMIT_EXCEEDED");
  iso.scope(() => {
    let meddle, lent;
    const model = (w, x) => (lent = w) && x.apply(() => meddle());
    const program = iso.compile(model, weights, x);
    refuses(() => lent.take("fc.bias"), /has been disposed/);
    meddle = () => program.dispose();
    refuses(() => program.run(x), /the program is running/);
    meddle = () => program.run(x);
    refuses(() => program.run(x), /from inside itself/);
  });
});

test("a getter that disposes of the engine ends the call that reads it", () => {
  const script = `
    const iso = await init({ threads: 1 });
    const image = { data: new Uint8Array(3000), width: 100, height: 10 };
    try {
      iso.fromImage(image, { get width() { iso.dispose(); } });
    } catch (error) {
      console.log(error.message);
    }`;
  assert.equal(runScript(script), "the engine has been disposed");
});

test("filling the heap throws, with the live tensors and bytes", () => {
  iso.scope(() => {
    for (const count of [2 ** 20, 2 ** 10, 1]) {
      const fill = () => {
        for (;;) iso.arange(0, count);
      };
      assert.throws(
        fill,
        failure("OUT_OF_MEMORY", count > 1 ? /\d+ live tensors holding \d+/ : /./),
      );
    }
    assert.ok(iso.memory().bytes > 50 * 2 ** 20);
    // Gaps that are too small for a tensor may still hold a few stores.
    const fillWithStores = () => {
      for (;;) weights.copyWeights();
    };
    assert.throws(fillWithStores, { code: "ISO_OUT_OF_MEMORY" });
    assert.throws(() => iso.decodeNpy(new Uint8Array(2 ** 20)), { code: "ISO_OUT_OF_MEMORY" });
  });
});

test("init refuses wrong options", async () => {
  const wrong = [{ threads: 0 }, { threads: "2" }, { arithmetic: "fast" }, { thread: 2 }, 2];
  for (const options of [...wrong, { module: {} }, { maxMemory: 1 }]) {
    await assert.rejects(init(options), failure("INVALID_ARGUMENT", /^init: options/));
  }
});
