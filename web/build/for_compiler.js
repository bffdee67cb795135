// usage: node for_compiler.js isotensor.rsp|isotensor_train.rsp|abi.c
// Writes a file that the C build derives from TypeScript, in the current folder.
import { writeFileSync } from "node:fs";
import { abiInC } from "./abi.js";
import { exportNames } from "./lists.js";

const flags = (names) => names.map((name) => `-Wl,--export=${name}\n`).join("");
const contents = {
  "isotensor.rsp": () => flags(exportNames()),
  "isotensor_train.rsp": () => flags(exportNames(true)),
  "abi.c": abiInC,
};
writeFileSync(process.argv[2], contents[process.argv[2]]());
