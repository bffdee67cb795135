import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root, run, scratchFolder } from "../../outside/support.js";

/** A program that the checkout has installed. */
export const tool = (name) => join(root, "node_modules/.bin", name);

/** The tarball of what has been built. */
export function pack() {
  const folder = scratchFolder();
  run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], { cwd: root });
  return join(folder, readdirSync(folder)[0]);
}

/** A user's project outside the checkout, with the package installed from `source`. */
export function createProject(source) {
  const folder = scratchFolder();
  cpSync(join(root, "tests/js/package/app"), folder, { recursive: true });
  cpSync(join(root, "examples/digits"), join(folder, "public/digits"), { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "type": "module", "private": true }');
  run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", source], { cwd: folder });
  return folder;
}

/** A script that prints the digit in a sample, step by step and then through a runner. */
export const CLASSIFY = `
  import { digits } from "./public/digits/digits.js";
  const iso = await init({ threads: 2 });
  const image = await iso.loadNpy("public/digits/samples/7.npy");
  const scores = iso.run(digits, await iso.loadWeights("public/digits/weights"), image);
  console.log(scores.argmax(1).item("f32"));
  createRunner("public/digits/model.onnx", { threads: 2 })
    .then((runner) => runner.run({ image: { shape: image.shape, data: image.toList() } }))
    .then(({ scores: { data } }) => console.log(data.indexOf(Math.max(...data))));`;
