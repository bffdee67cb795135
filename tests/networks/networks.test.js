// Checks of the examples at full size. `make test-models` writes the files that they read.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { init } from "isotensor";
import { yolov5n } from "../../examples/yolov5n/yolov5n.js";
import { assertClose, assertSameBits, readFloats } from "../outside/answers.js";
import { HOSTS } from "../outside/hosts.js";
import { root, run, scratchFolder } from "../outside/support.js";

const published = (file) => join(process.env.ISO_CACHE, "published/resnet18", file);

function seeded(network) {
  const folder = join(process.env.ISO_CACHE, "models", network);
  const [weights, input, expected] = ["weights", "inputs/input.npy", "expected.npy"].map((file) =>
    join(folder, file),
  );
  return { network, weights, input, expected };
}

const yolo = seeded("yolov5n");
const JOBS = {
  YOLOv5n: yolo,
  "ResNet-18 with seeded weights": seeded("resnet18"),
  "ResNet-18 with published weights": {
    network: "resnet18",
    weights: published("model.safetensors"),
    input: published("input.npy"),
    expected: published("expected.npy"),
  },
};

for (const [name, job] of Object.entries(JOBS)) {
  for (const [host, runNetwork] of Object.entries(HOSTS)) {
    test(`${name} from ${host} matches PyTorch`, async (t) => {
      const worst = assertClose(await runNetwork(job), readFloats(job.expected));
      t.diagnostic(`worst error ${worst.toExponential(1)}`);
    });
  }
}

/** What an example's C program prints, and what its Node script prints. */
const printedBy = (example, args) => [
  run(join(root, "build/native/examples", example), args),
  run(process.execPath, [join(root, "examples", example, "main.js"), ...args]),
];

for (const [photograph, label] of [
  ["cat.png", /\bcat\b/],
  ["grey cat.png", /\bcat\b/],
  ["coffee.jpg", /espresso|\bcup\b/],
]) {
  test(`ResNet-18 names what is in ${photograph}`, () => {
    const args = ["model.safetensors", "labels.txt", photograph].map(published);
    for (const printed of printedBy("resnet18", args)) {
      const lines = printed.trimEnd().split("\n");
      assert.equal(lines.length, 5);
      assert.match(lines[0], label);
    }
  });
}

test("the YOLOv5n example prints the same boxes from C and from Node", () => {
  const [fromC, fromNode] = printedBy("yolov5n", [yolo.weights, published("cat.png")]);
  assert.match(fromC, /^class +\d+ {2}score 0\.\d\d {2}box/);
  assert.equal(fromNode, fromC);
});

for (const arithmetic of ["fused", "unfused"]) {
  test(`${arithmetic} YOLOv5n has the same bits on each host and thread count`, async (t) => {
    const first = await HOSTS.C(yolo, { arithmetic, threads: 1 });
    assertClose(first, readFloats(yolo.expected));
    for (const [host, runNetwork] of Object.entries(HOSTS)) {
      for (const threads of [1, 2, 3]) {
        await t.test(`${host} on ${threads}`, async () => {
          assertSameBits(await runNetwork(yolo, { arithmetic, threads }), first);
        });
      }
    }
  });

  test(`${arithmetic} YOLOv5n, traced in C, has the same bits in JavaScript`, async (t) => {
    const program = join(scratchFolder(), "traced.onnx");
    const inC = await HOSTS.C({ ...yolo, program }, { arithmetic, threads: 2 });
    assertClose(inC, readFloats(yolo.expected));

    const iso = await init({ arithmetic });
    t.after(() => iso.dispose());
    const loaded = await iso.loadProgram(program);
    assertSameBits(loaded.run(await iso.loadNpy(yolo.input)).toList(), inC);
  });

  test(`${arithmetic} YOLOv5n, traced in JavaScript, has the same bits in C`, async (t) => {
    const iso = await init({ arithmetic });
    t.after(() => iso.dispose());
    const input = await iso.loadNpy(yolo.input);
    const program = iso.compile(yolov5n, await iso.loadWeights(yolo.weights), input);
    const inJavaScript = program.run(input).toList();
    assertClose(inJavaScript, readFloats(yolo.expected));

    const cwd = scratchFolder();
    await program.save(join(cwd, "traced.onnx"));
    const args = ["run", "traced.onnx", yolo.input, "-o", "out.npy", "--arithmetic", arithmetic];
    run(join(root, "build/native/isotensor"), args, { cwd });
    assertSameBits(readFloats(join(cwd, "out.npy")), inJavaScript);
  });
}
