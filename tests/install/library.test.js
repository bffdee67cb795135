// The C library as other projects get it: installed, or fetched from a git URL.
import assert from "node:assert/strict";
import { cpSync, mkdirSync } from "node:fs";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { declaredFunctions, root, run, scratchFolder, snapshot } from "../outside/support.js";

const scratch = scratchFolder();
const at = (...parts) => join(scratch, ...parts);
const HALF_OF_1_2_3_4 = "5\n";
const COMPILERS = { gcc: "C", clang: "C", "g++": "CXX", "clang++": "CXX" };

// Programs that the C library must do without are hidden behind ones that fail.
const withoutOtherTools = { PATH: at("absent") + delimiter + process.env.PATH };
const cmake = (...args) => run("cmake", args, { cwd: scratch, env: withoutOtherTools });

function runConsumer(compiler, ...options) {
  const language = COMPILERS[compiler];
  const choice = [`-DLANGUAGE=${language}`, `-DCMAKE_${language}_COMPILER=${compiler}`];
  rmSync(at("consumer-build"), { recursive: true, force: true });
  cmake("-GNinja", "-Sconsumer", "-Bconsumer-build", ...choice, ...options);
  cmake("--build", "consumer-build", "--target", "consumer");
  return run(at("consumer-build/consumer"), [], { cwd: scratch });
}

function definedSymbols(...args) {
  const lines = run("nm", ["--defined-only", "--extern-only", "--portability", ...args]);
  return [...lines.matchAll(/^(\S+) [A-Za-z] /gm)].map(([, name]) => name).sort();
}

before(() => {
  snapshot(at("source"));
  cpSync(join(root, "tests/install/consumer"), at("consumer"), { recursive: true });
  mkdirSync(at("absent"));
  for (const program of ["node", "npm", "emcc", "python", "python3"]) {
    writeFileSync(at("absent", program), "#!/bin/sh\nexit 127\n", { mode: 0o755 });
  }
});

for (const kind of ["static", "shared"]) {
  describe(`the installed ${kind} library`, () => {
    const lib = at(kind, "lib");

    before(() => {
      // Both kinds come from one set of objects, unoptimised because that compiles fastest.
      const options = ["C_COMPILER=clang", "BUILD_TYPE=None", "INSTALL_LIBDIR=lib"];
      const shared = `-DBUILD_SHARED_LIBS=${kind === "shared"}`;
      cmake("-GNinja", "-Ssource", "-Bbuild", shared, ...options.map((text) => `-DCMAKE_${text}`));
      cmake("--build", "build");
      cmake("--install", "build", "--prefix", at("to-be-moved"));
      renameSync(at("to-be-moved"), at(kind));
    });

    for (const compiler of Object.keys(COMPILERS)) {
      test(`is found by find_package with ${compiler}`, () => {
        assert.equal(runConsumer(compiler, `-Disotensor_ROOT=${at(kind)}`), HALF_OF_1_2_3_4);
      });
    }

    test("is found by pkg-config", () => {
      const env = { PKG_CONFIG_PATH: join(lib, "pkgconfig"), LD_LIBRARY_PATH: lib };
      const command = "gcc consumer/main.c $(pkg-config --cflags --libs isotensor) && ./a.out";
      assert.equal(run("sh", ["-c", command], { cwd: scratch, env }), HALF_OF_1_2_3_4);
    });

    test("comes with the command", () => {
      assert.match(run(at(kind, "bin/isotensor"), ["--version"]), /\d+\.\d+\.\d+/);
    });

    if (kind === "static") {
      test("defines only iso_ symbols", () => {
        const symbols = definedSymbols(join(lib, "libisotensor.a"));
        assert.ok(symbols.includes("iso_conv2d"));
        const others = symbols.filter((name) => !name.startsWith("iso_"));
        assert.deepEqual(others, []);
      });
    } else {
      test("exports exactly the functions that its headers declare", () => {
        const symbols = definedSymbols("--dynamic", join(lib, "libisotensor.so"));
        assert.deepEqual(symbols, declaredFunctions(at(kind, "include/isotensor")));
      });
    }
  });
}

test("FetchContent builds it from a git URL, without Node or Emscripten", () => {
  const url = pathToFileURL(at("source"));
  assert.equal(runConsumer("gcc", `-DREPOSITORY=${url}`), HALF_OF_1_2_3_4);
});
