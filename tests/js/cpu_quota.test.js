// tests/ports/cgroup.c describes the folders.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cpuQuota } from "../../web/cpu_quota.ts";
import { root } from "./support/server.js";

const machines = join(root, "tests/ports/cgroups");

for (const name of [...readdirSync(machines), "0-missing"]) {
  test(`the CPU quota of ${name}`, () => {
    assert.equal(cpuQuota(join(machines, name)), parseInt(name) || Infinity);
  });
}
