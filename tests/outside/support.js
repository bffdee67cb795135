import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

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
