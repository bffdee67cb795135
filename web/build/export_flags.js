// usage: node export_flags.js FILE. Writes the linker flags that export what JavaScript calls.
import { writeFileSync } from "node:fs";
import { exportNames } from "./lists.js";

const flags = exportNames().map((name) => `-Wl,--export=${name}\n`);
writeFileSync(process.argv[2], flags.join(""));
