/** Checks the destination of a save, and has C write to it. */
import { IsoError } from "../web/error.js";
import type { Pointer } from "../web/exports.js";
import { asText, classOf, wrong } from "./checks.js";
import type { Runtime } from "./runtime.js";
import { pathOn } from "./sources.js";

/** `save` gets the path as a C string, and returns a problem or null. */
export function saveFile(
  runtime: Runtime,
  name: string,
  place: string | URL,
  save: (path: Pointer) => Pointer,
): Promise<void> {
  return new Promise((resolve) => {
    if (!runtime.disk) {
      const message = `${name}: there is no file system here; encode to bytes instead`;
      throw new IsoError("ISO_UNSUPPORTED", message);
    }
    const what = `${name}: path`;
    const path = pathOn(runtime.disk, classOf(place) === "URL" ? place : asText(place, what), what);
    if (path === undefined) throw wrong(what, "a path or a file: URL", String(place));
    runtime.check(runtime.frame(() => save(runtime.text(path, name))));
    resolve();
  });
}
