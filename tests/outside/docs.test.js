// Compiles and runs the code in README.md and docs/. docs/building.md has the rules for its fences.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { compile, root, run, scratchFolder } from "./support.js";

const C_HEADERS = ["isotensor", "math", "stdio", "stdlib", "string"];
const JS_START = 'import { init } from "isotensor";\nconst iso = await init();\n';

function runC(code, cwd) {
  const includes = C_HEADERS.map((name) => `#include <${name}.h>\n`).join("");
  const program = /\bmain\(/.test(code) ? code : `${includes}int main(void) {\n${code}}\n`;
  writeFileSync(join(cwd, "example.c"), program);
  return run(compile([join(cwd, "example.c")], join(cwd, "example")), [], { cwd });
}

function runJavaScript(code, cwd) {
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  writeFileSync(join(cwd, "example.js"), code.includes('from "isotensor') ? code : JS_START + code);
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(root, join(cwd, "node_modules/isotensor"));
  return run(process.execPath, ["example.js"], { cwd, env: { FORCE_COLOR: "0" } });
}

const RUNNERS = { c: runC, js: runJavaScript };

function fencesIn(page) {
  const text = readFileSync(join(root, page), "utf8");
  return [...text.matchAll(/^( *)```(.*)\n([^]*?)^\1```$/gm)].map((match) => ({
    place: `${page}:${text.slice(0, match.index).split("\n").length}`,
    info: match[2].trim(),
    body: match[3].replace(new RegExp(`^${match[1]}`, "gm"), ""),
  }));
}

const pages = [".", "docs"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: folder === "docs" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name)),
);

const examples = pages
  .map(fencesIn)
  .flatMap((fences) =>
    fences
      .map((fence, index) => ({ ...fence, next: fences[index + 1] }))
      .filter(({ info }) => Object.hasOwn(RUNNERS, info)),
  );

test("the docs have examples in both languages", () => {
  assert.deepEqual(new Set(examples.map(({ info }) => info)), new Set(Object.keys(RUNNERS)));
});

for (const { place, info, body, next } of examples) {
  test(`the example at ${place} runs`, () => {
    const folder = scratchFolder();
    cpSync(join(root, "examples/digits"), join(folder, "examples/digits"), { recursive: true });
    const printed = RUNNERS[info](body, folder);
    if (next?.info === "text output") assert.equal(printed, next.body);
  });
}
