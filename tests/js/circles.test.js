// scripts/circles.py, on small trees of files.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root, scratchFolder } from "../outside/support.js";

/** The members of each circle that is reported. */
function circlesIn(files) {
  const cwd = scratchFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const words = [join(root, "scripts/circles.py"), "core", "web"];
  const { status, stdout, stderr } = spawnSync("python", words, { cwd, encoding: "utf8" });
  const circles = [...stdout.matchAll(/^a circle: (.*)/gm)];
  assert.deepEqual([status, stderr], [circles.length > 0 ? 1 : 0, ""]);
  return circles.map(([, circle]) => circle.split(" -> ").slice(1).sort());
}

const oneWay = {
  "core/low/a.h": "#include <stdio.h>",
  "core/low/a.c": '#include "a.h"',
  "core/high/b.h": '#include "low/a.h"',
  "core/high/b.c": '#include "high/b.h"\n#include "low/a.h"',
  "web/a.ts": 'import { b } from "./b.js";',
  "web/b.ts": 'import "node:fs";',
};

test("uses that point one way pass", () => assert.deepEqual(circlesIn(oneWay), []));

for (const [name, more, circle] of [
  [
    "headers",
    { "core/low/a.h": '#include "c.h"', "core/low/c.h": '#include "low/a.h"' },
    ["core/low/a.h", "core/low/c.h"],
  ],
  ["folders", { "core/low/a.c": '#include "high/b.h"' }, ["core/high/", "core/low/"]],
  [
    "folders, through a subfolder",
    { "core/low/deep/d.c": '#include "high/b.h"' },
    ["core/high/", "core/low/"],
  ],
  [
    "imports of types",
    { "web/b.ts": 'import type {\n  A,\n} from "./a.js";' },
    ["web/a.ts", "web/b.ts"],
  ],
  ["inline imports", { "web/b.ts": 'type B = import("./a.js").A;' }, ["web/a.ts", "web/b.ts"]],
  [
    "a folder and its parent",
    { "web/c.ts": 'export * from "./sub/d.js";', "web/sub/d.ts": 'import "../b.js";' },
    ["web/*", "web/sub/"],
  ],
]) {
  test(`a circle of ${name} fails`, () => {
    assert.deepEqual(circlesIn({ ...oneWay, ...more }), [circle]);
  });
}
