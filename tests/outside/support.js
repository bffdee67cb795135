import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

/** The C build that the examples use. `make test-sanitize` names the one with sanitizers. */
const build = process.env.ISO_BUILD ?? join(root, "build/native");

const scratch = mkdtempSync(join(tmpdir(), "isotensor-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** A new folder outside the checkout, removed when the process ends. */
export const scratchFolder = () => mkdtempSync(join(scratch, "test-"));

/** What the program printed. If it fails, the error holds its output, `status` and `stderr`. */
export function run(program, args, { cwd, env } = {}) {
  try {
    const options = { cwd, env: { ...process.env, ...env }, encoding: "utf8", stdio: "pipe" };
    return execFileSync(program, args, options);
  } catch (error) {
    error.message += error.stdout ?? "";
    throw error;
  }
}

/** Compiles C files against that build, by clang and with the sanitizers, so that a leak fails. */
export function compile(sources, program) {
  const flags = ["-std=c11", "-Wall", "-Werror", "-Wno-unused", "-fsanitize=address,undefined"];
  const libraries = [join(build, "native/libisotensor.a"), "-lz", "-lm"];
  const includes = ["core/include", "examples"].map((folder) => `-I${join(root, folder)}`);
  run("clang", [...flags, ...includes, ...sources, ...libraries, "-o", program]);
  return program;
}

/** The names that the headers in a folder mark as public, sorted. */
export function declaredFunctions(folder) {
  const text = readdirSync(folder).map((header) => readFileSync(join(folder, header), "utf8"));
  return [...text.join("").matchAll(/^ISO_API [^(]*\b(iso_\w+)\(/gm)]
    .map(([, name]) => name)
    .sort();
}

/** The working tree as a repository of its own, so that changes are tested before a commit. */
export function snapshot(folder) {
  const listed = run("git", ["ls-files", "-zco", "--exclude-standard"], { cwd: root }).split("\0");
  for (const file of listed.filter((file) => file && existsSync(join(root, file)))) {
    cpSync(join(root, file), join(folder, file));
  }
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const git = (...args) => run("git", [...identity, ...args], { cwd: folder });
  git("init", "--initial-branch=main");
  git("add", "--all");
  git("commit", "--no-gpg-sign", "--message=Snapshot");
}
