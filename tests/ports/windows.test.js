// The Windows build as its users get it, under Wine.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { declaredFunctions, root, run, scratchFolder } from "../outside/support.js";

const scratch = scratchFolder();
const at = (...parts) => join(scratch, ...parts);
const BUILDS = { static: "windows", shared: "windows-dll" };

function wine(kind, ...args) {
  const env = { WINEPATH: `${process.env.WINEPATH};${at(kind, "bin")}` };
  return run("wine", args, { cwd: scratch, env }).trim();
}

before(() => {
  for (const [kind, build] of Object.entries(BUILDS))
    run("cmake", ["--install", join(root, "build", build), "--prefix", at(kind)]);
});

for (const kind of Object.keys(BUILDS)) {
  test(`a CMake project links the installed ${kind} library`, () => {
    const build = at(`${kind}-consumer`);
    run("cmake", [
      ...["-GNinja", "-S", join(root, "tests/install/consumer"), "-B", build, "-DLANGUAGE=C"],
      ...["--toolchain", join(root, "cmake/mingw-toolchain.cmake")],
      `-Disotensor_ROOT=${at(kind)}`,
      "-DCMAKE_C_FLAGS=-include windows.h", // its macros must not disturb the header
    ]);
    run("cmake", ["--build", build]);
    assert.equal(wine(kind, join(build, "consumer.exe")), "5");
  });
}

describe("the DLL", () => {
  const exportList = at("shared/lib/isotensor.def");

  test("exports exactly the functions that its headers declare", () => {
    const exported = readFileSync(exportList, "utf8").match(/(?<=^ +)\w+/gm);
    assert.deepEqual(exported.sort(), declaredFunctions(at("shared/include/isotensor")));
  });

  test("serves a program in MSVC's dialect, through an import library made from that list", () => {
    const zig = (...args) => run(process.env.ZIG, args, { cwd: scratch });
    zig("lib", `/def:${exportList}`, "/machine:x64", "/out:isotensor.lib");
    run(join(process.env.ISO_CACHE, "clang/bin/clang"), [
      ...["--no-default-config", "--target=x86_64-pc-windows-msvc", "-ffreestanding", "-O2"],
      ...["-Wall", "-Wextra", "-Werror", "-I", at("shared/include"), "-o", at("client.obj")],
      ...["-c", join(root, "tests/ports/msvc_client.c")],
    ]);
    const inputs = ["client.obj", "isotensor.lib", "/usr/x86_64-w64-mingw32/lib/libkernel32.a"];
    zig("lld-link", "/entry:start", "/subsystem:console", "/out:client.exe", ...inputs);
    assert.throws(() => wine("shared", "client.exe"), { status: 25 }); // half of 5 * (1 + 2 + 3 + 4)
  });
});

test("the command takes any path, and gives the bits that it gives on Linux", () => {
  const folder = "цифры 🔢";
  mkdirSync(at(folder));
  for (const file of ["model.onnx", "samples/7.npy"])
    cpSync(join(root, "examples/digits", file), at(folder, file));
  const words = (output, slash) => {
    const path = (...parts) => [folder, ...parts].join(slash);
    return ["run", path("model.onnx"), path("samples", "7.npy"), "--output", path(output)];
  };
  wine("static", at("static/bin/isotensor.exe"), ...words("é.npy", "\\"));
  run(join(root, "build/musl/isotensor"), words("linux.npy", "/"), { cwd: scratch });
  assert.deepEqual(readFileSync(at(folder, "é.npy")), readFileSync(at(folder, "linux.npy")));
  assert.equal(readdirSync(at(folder)).length, 4);
});
