// scripts/with on a bare machine, where the installers are stand-ins that log their calls.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { root, run, scratchFolder } from "./support.js";

// As on macOS, there is no flock.
const BASICS = "bash chmod cp dirname grep mkdir perl rm sed sleep touch".split(" ");

const CONDA = 'sleep 0.2; mkdir -p "$4"';
const GIT = 'mkdir -p "$5"; echo "#!/bin/sh" >"$5/emsdk"; chmod +x "$5/emsdk"';

function bareMachine(standIns) {
  const home = join(scratchFolder(), "a home");
  const [bin, log] = [join(home, "bin"), join(home, "log")];
  mkdirSync(bin, { recursive: true });
  for (const name of BASICS) {
    symlinkSync(run("which", [name]).trim(), join(bin, name));
  }
  for (const [name, body] of Object.entries(standIns)) {
    const script = `#!/bin/sh\necho ${name} "$1" >>"$HOME/log"\n${body}\n`;
    writeFileSync(join(bin, name), script, { mode: 0o755 });
  }
  const withTools = (...args) =>
    promisify(execFile)(join(root, "scripts/with"), args, { env: { HOME: home, PATH: bin } });
  return {
    withTools,
    cache: join(home, ".cache/isotensor"),
    calls: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : []),
    emscripten: async () =>
      (await withTools("emscripten", "bash", "-c", 'echo "$EMSCRIPTEN"')).stdout,
  };
}

test("a suitable emcc on PATH is used, and nothing is installed", async () => {
  const machine = bareMachine({ emcc: "echo emcc 4.0.12", "em-config": "echo /em", conda: CONDA });
  assert.equal(await machine.emscripten(), "/em\n");
  assert.ok(!existsSync(machine.cache));
});

test("versions are compared by their numbers", async () => {
  for (const [version, suits] of Object.entries({ "4.0": 1, "10.1.2": 1, 4.09: 1, "3.10.9": 0 })) {
    const standIns = { emcc: `echo emcc ${version}`, "em-config": "echo /em", conda: CONDA };
    assert.equal((await bareMachine(standIns).emscripten()) === "/em\n", Boolean(suits), version);
  }
});

test("the scripts use nothing that macOS lacks, with its bash 3.2 and BSD commands", () => {
  const newerBash =
    /\b(mapfile|readarray|coproc|wait -n)\b|(declare|local) -[Agnlu]|&>>|\|&|;;?&|\[\[ -v |\$\{\w+(\^|,|@[A-Za-z]|\[-1\])/;
  const onlyGnu =
    /\b(nproc|realpath|timeout \d|readlink -f|sed -[ir]|grep -\w*P|(cp|ln|mkdir|rm|sed|sort) --\w)/;
  const listing = ["grep", "-lE", "^#!.*bash|^# shellcheck shell=bash", "--", ":!*.js"];
  const scripts = run("git", listing, { cwd: root }).trim().split("\n");
  assert.ok(scripts.includes("scripts/setup/install.sh"));
  for (const script of scripts) {
    const text = readFileSync(join(root, script), "utf8");
    for (const pattern of [newerBash, onlyGnu])
      assert.equal(pattern.exec(text)?.[0], undefined, script);
  }
});

for (const client of ["micromamba", "mamba", "conda"]) {
  test(`an old emcc gives way to conda-forge's, through ${client}`, async () => {
    const machine = bareMachine({ emcc: "echo emcc 3.1.6", [client]: CONDA, git: GIT });
    assert.ok((await machine.emscripten()).startsWith(`${machine.cache}/emscripten/`));
    assert.deepEqual(machine.calls(), ["emcc --version", `${client} create`]);
  });
}

test("without conda, emsdk is used", async () => {
  const machine = bareMachine({ git: GIT, python3: "" });
  assert.equal(await machine.emscripten(), `${machine.cache}/emsdk/upstream/emscripten\n`);
});

test("several processes at once install a tool once", async () => {
  const machine = bareMachine({ micromamba: CONDA });
  await Promise.all([1, 2, 3, 4].map(machine.emscripten));
  assert.deepEqual(machine.calls(), ["micromamba create"]);
});

test("a failed installation is reported, and tried again next time", async () => {
  const failOnce = `${CONDA}; [ -e "$HOME/tried" ] || { touch "$HOME/tried"; exit 1; }`;
  const machine = bareMachine({ micromamba: failOnce });
  await assert.rejects(machine.emscripten(), { code: 1, stderr: /could not install emscripten/ });
  await machine.emscripten();
  assert.equal(machine.calls().length, 2);
});

test("what cannot be installed is named", async () => {
  const { withTools } = bareMachine({});
  await assert.rejects(withTools("emscripten"), { code: 1, stderr: /micromamba.*git/ });
  await assert.rejects(withTools("chromium"), { code: 1, stderr: /apt-get install chromium/ });
  await assert.rejects(withTools("nonsense"), { code: 2, stderr: /no tool named 'nonsense'/ });
});
