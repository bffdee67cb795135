#!/usr/bin/env node
/** `npx isotensor`. The command is written in C; this gives it its arguments and its output. */
import { ISO_MAX_THREADS, STANDARD_OUTPUT } from "generated:abi";
import workerSource from "generated:worker-source";
import { embeddedBinary } from "../../web/embedded.js";
import type { Pointer } from "../../web/exports.js";
import { inflateImports } from "../../web/inflate.js";
import { nodeHost } from "../../web/node_host.js";
import { start } from "../start.js";

const words = ["isotensor", ...process.argv.slice(2)];
const host = nodeHost(workerSource);

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

// The command sets the thread count itself, out of the workers that have started.
const computes = words.includes("run") || words.includes("bench");
const threads = computes ? Math.min(host.cpus, ISO_MAX_THREADS) : 1;
const { runtime } = await start(host, await embeddedBinary(host), { threads }, (heap) => ({
  ...inflateImports(heap),
  iso_host_print: (stream: number, text: Pointer, size: number) =>
    (stream === STANDARD_OUTPUT ? process.stdout : process.stderr).write(
      heap.bytes(text, size).slice(),
    ),
}));

process.exitCode = runtime.frame(() => {
  const argv = words.map((word) => runtime.text(word, "isotensor"));
  return runtime.c.iso_command(argv.length, runtime.words([...argv, 0], "isotensor"));
});
runtime.dispose();
