// Prints what a page that runs models downloads, and which folders the module's bytes come from.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1).padStart(7)} KB`;

/** "core/ops/conv/direct.c" counts for "core/ops", and a file of no folder for the C library. */
function folderOf(objectFile) {
  const [, target, folders] = /CMakeFiles\/(\w+)\.dir\/(.*?)[^/]*$/.exec(objectFile) ?? [];
  if (!target) return "the C library";
  if (folders.startsWith("kernels")) return `simd, ${target.split("_").at(-1)}`;
  return folders.split("/").filter(Boolean).slice(0, 2).join("/") || "web";
}

/** The linker's map has a line "address offset size file:(name)" for each function and datum. */
function bytesByFolder() {
  const map = readFileSync("build/wasm/isotensor.map", "utf8");
  const sizes = new Map();
  for (const [, size, objectFile] of map.matchAll(
    /^ *\S+ +\S+ +([0-9a-f]+) +(\S+):\((?!\.bss)/gm,
  )) {
    const folder = folderOf(objectFile);
    sizes.set(folder, (sizes.get(folder) ?? 0) + parseInt(size, 16));
  }
  return [...sizes].sort((a, b) => b[1] - a[1]);
}

export function printSizes() {
  console.error("The module, as linked:");
  for (const [folder, bytes] of bytesByFolder()) console.error(`${kilobytes(bytes)}  ${folder}`);
  console.error("The download, gzipped (only a strict CSP needs the worker's file):");
  for (const name of ["packed-module.js", "index.js", "isotensor-worker.js"]) {
    console.error(`${kilobytes(gzipSync(readFileSync(`dist/${name}`)).length)}  ${name}`);
  }
}
