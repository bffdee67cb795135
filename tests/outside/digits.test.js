// The digit classifier, from each host, on good files and on bad ones.
import assert from "node:assert/strict";
import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { init } from "isotensor";
import { digits } from "../../examples/digits/digits.js";
import { assertClose, readFloats } from "./answers.js";
import { HOSTS } from "./hosts.js";
import { compile, root, run, scratchFolder } from "./support.js";

const folder = join(root, "examples/digits");
// clang evaluates arguments in JavaScript's order, so both meet the same problem first.
const sources = ["main.c", "digits.c"].map((name) => join(folder, name));
const sanitized = compile(sources, join(scratchFolder(), "digits"));

const batch = join(scratchFolder(), "samples.npy");
const iso = await init({ threads: 1 });
const paths = Array.from({ length: 10 }, (_, digit) => join(folder, `samples/${digit}.npy`));
await iso.saveNpy(batch, iso.concat(await Promise.all(paths.map((path) => iso.loadNpy(path))), 0));

for (const [host, runNetwork] of Object.entries(HOSTS)) {
  test(`the scores from ${host} match PyTorch`, async () => {
    const job = { network: "digits", weights: join(folder, "weights"), input: batch };
    assertClose(await runNetwork(job), readFloats(join(folder, "expected.npy")));
  });
}

for (const [name, node] of [
  ["this Node", process.execPath],
  ["Node 20", process.env.ISO_NODE_20],
]) {
  test(`the demo names each digit, with the same bits from C and ${name}`, { skip: !node }, () => {
    const printed = run(node, [join(folder, "demo.js")]);
    assert.equal(printed.match(/predicts 0 1 2 3 4 5 6 7 8 9 /g).length, 2);
    assert.match(printed, /have the same bits/);
  });
}

const FAULTS = {
  "a missing weight": {
    message: /conv2\.bias/,
    damage(weights) {
      const names = join(weights, "names.txt");
      writeFileSync(names, readFileSync(names, "utf8").replace("conv2.bias\n", ""));
    },
  },
  "a wrong shape": {
    message: /conv2d: .*\[16\]/,
    damage: (weights) => cpSync(join(weights, "conv1.bias.npy"), join(weights, "conv2.bias.npy")),
  },
  "a truncated file": {
    message: /fc\.weight\.npy/,
    damage: (weights) => truncateSync(join(weights, "fc.weight.npy"), 1000),
  },
};

async function problemInJavaScript(path) {
  const input = await iso.loadNpy(batch);
  let weights;
  try {
    weights = await iso.loadWeights(path);
    iso.run(digits, weights, input);
  } catch (error) {
    return error.message;
  } finally {
    weights?.dispose();
    input.dispose();
  }
}

for (const [fault, { message, damage }] of Object.entries(FAULTS)) {
  test(`${fault} is named, in the same words by both languages, and nothing leaks`, async () => {
    const copy = scratchFolder();
    cpSync(folder, copy, { recursive: true });
    damage(join(copy, "weights"));

    const live = iso.memory().tensors;
    const text = await problemInJavaScript(join(copy, "weights"));
    assert.match(text, message);
    // Forgotten tensors of earlier tests may have been collected meanwhile.
    assert.ok(iso.memory().tensors <= live);
    // LeakSanitizer would add its report to this text.
    assert.throws(() => run(sanitized, [copy]), { status: 1, stderr: `${text}\n` });
  });
}
