// ONNX models whose bytes reach C through JavaScript. The onnx package writes the files.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { createRunner, init } from "isotensor";
import { root, run, scratchFolder } from "../outside/support.js";
import { digitsFile, failure, runScript } from "./support/common.js";
import { serve } from "./support/server.js";

const folder = scratchFolder();
const at = (name) => join(folder, name);
run("python", ["-B", join(root, "tests/js/write_models.py"), digitsFile("model.onnx")], {
  cwd: folder,
});
const server = await serve({ folder });
after(server.close);

const iso = await init({ threads: 1 });
const image = await iso.loadNpy(digitsFile("samples/7.npy"));
const whole = await iso.loadProgram(digitsFile("model.onnx"));
const expected = whole.run(image).toList();

test("external data is found beside the model, by an engine and by a runner", async () => {
  const names = ["split.onnx", "data #1.bin"];
  const files = names.map((name) => new File([readFileSync(at(name))], name));
  const bytes = new Map(names.map((name) => [`dropped/${name}`, readFileSync(at(name))]));
  for (const source of [at("split.onnx"), `${server.url}/split.onnx`, files, bytes]) {
    const runner = await createRunner(source, { threads: 1 });
    const { scores } = await runner.run({ image: { shape: image.shape, data: image.toList() } });
    runner.dispose();
    assert.deepEqual(scores.data, expected);
    assert.deepEqual((await iso.loadProgram(source)).run(image).toList(), expected);
  }
  await assert.rejects(iso.loadProgram(files[0]), failure("IO_ERROR", /data #1\.bin/));
  rmSync(at(names[1]));
  const lacking = iso.loadProgram(`${server.url}/split.onnx`);
  await assert.rejects(lacking, failure("IO_ERROR", /data #1\.bin.*HTTP 404/));
});

test("external data outside the model's folder is refused without being fetched", async () => {
  for (const name of ["parent", "absolute"]) {
    await assert.rejects(iso.loadProgram(`${server.url}/${name}.onnx`), /secret/);
  }
  assert.doesNotMatch(server.requests.join(), /secret/);
});

test("a huge declared tensor, a cycle and a memory limit are refused in little memory", () => {
  const script = `
    const iso = await init({ threads: 1 });
    const attempt = (path, options) =>
      iso.loadProgram(path, options).then((program) => program.run(iso.zeros([1, 1, 28, 28])));
    for (const [path, options] of ${JSON.stringify([
      [at("huge.onnx")],
      [at("cycle.onnx")],
      [digitsFile("model.onnx"), { memoryLimit: 1000 }],
    ])}) {
      await attempt(path, options).catch(({ code }) => console.log(code));
    }
    console.log(iso.memory().bytes < 1e6 && process.resourceUsage().maxRSS < 500_000 ? "small" : "large");`;
  assert.equal(runScript(script), "ISO_BAD_FORMAT\nISO_BAD_FORMAT\nISO_LIMIT_EXCEEDED\nsmall");
});

test("a program tells its ports, and one with the caller's function cannot be saved", async () => {
  assert.deepEqual(
    [...whole.inputs, ...whole.outputs].map(({ name, dtype, shape }) => [
      name,
      dtype,
      shape.slice(1),
    ]),
    [
      ["image", "f32", [1, 28, 28]],
      ["scores", "f32", [10]],
    ],
  );
  const open = await iso.loadProgram(at("open.onnx"));
  assert.deepEqual([open.inputs[0].shape[0], open.inputs[0].dimNames[0]], [-1, "batch"]);
  const own = iso.compile((w, x) => x.apply(Math.abs), iso.newWeights(), image);
  await assert.rejects(own.save(), failure("UNSUPPORTED", /function/));
});

test("a seed decides a program's draws, which are new on each run", async () => {
  const path = join(root, "tests/fuzz/seeds/onnx/random.onnx");
  const twoRuns = async (seed) => {
    const program = await iso.loadProgram(path, { seed });
    return [0, 1].map(() => program.run(iso.ones([2, 2])).toList());
  };
  const runs = await twoRuns(5);
  assert.notDeepEqual(runs[0], runs[1]);
  assert.deepEqual(await twoRuns(5n), runs);
  assert.notDeepEqual(await twoRuns(2 ** 32 + 5), runs);
  await assert.rejects(twoRuns(0.5), /seed must be an integer/);
  const runner = await createRunner(path, { threads: 1, seed: 5 });
  const { y } = await runner.run({ x: { shape: [2, 2], data: [1, 1, 1, 1] } });
  runner.dispose();
  assert.deepEqual(y.data, runs[0]);
});
