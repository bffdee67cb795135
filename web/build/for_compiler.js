// usage: node for_compiler.js exports.rsp|abi.c
// Writes a file that the C build derives from TypeScript, in the current folder.
import { writeFileSync } from "node:fs";
import { abiInC } from "./abi.js";
import { exportNames } from "./lists.js";

const contents = {
  "exports.rsp": () =>
    exportNames()
      .map((name) => `-Wl,--export=${name}\n`)
      .join(""),
  "abi.c": abiInC,
};
writeFileSync(process.argv[2], contents[process.argv[2]]());
