// Deflates a module for the package. Zopfli's stream is 5% smaller than zlib's, but it takes ten
// seconds, so each result is kept for the next build.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import zopfli from "@gfx/zopfli";

export async function deflate(bytes) {
  const path = `build/wasm/${createHash("sha256").update(bytes).digest("hex")}.deflated`;
  if (!existsSync(path)) {
    const options = { numiterations: 3, blocksplittingmax: 100 };
    writeFileSync(`${path}.part`, await zopfli.deflateAsync(bytes, options));
    renameSync(`${path}.part`, path);
  }
  return readFileSync(path);
}
