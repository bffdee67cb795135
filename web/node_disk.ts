import * as fs from "node:fs";
import { fileURLToPath } from "node:url";
import { type Disk, fileError } from "./files.js";

/** Node reads and writes less than 2 GiB at a time. */
const LARGEST_TRANSFER = 2 ** 30;

function checkRegular(status: fs.Stats): void {
  if (status.isDirectory()) throw fileError("Is a directory", "EISDIR");
  if (!status.isFile()) throw fileError("Not a regular file");
}

/** Closes the file if `prepare` throws. */
function prepared<Result>(file: number, prepare: () => Result): Result {
  try {
    return prepare();
  } catch (error) {
    fs.closeSync(file);
    throw error;
  }
}

export const nodeDisk: Disk = {
  pathOf(place) {
    if (typeof place === "string" && !/^(https?:\/\/|file:\/\/|data:|blob:)/i.test(place)) {
      return process.platform === "win32" ? place.replaceAll("\\", "/") : place;
    }
    return new URL(place).protocol === "file:" ? this.pathOf(fileURLToPath(place)) : undefined;
  },

  open(path) {
    // Opening a pipe would otherwise wait for its writer.
    const file = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    return prepared(file, () => {
      const status = fs.fstatSync(file);
      checkRegular(status);
      return [file, status.size];
    });
  },

  read(file, offset, into) {
    for (let done = 0; done < into.length;) {
      const part = into.subarray(done, done + LARGEST_TRANSFER);
      const count = fs.readSync(file, part, 0, part.length, offset + done);
      if (count === 0) throw fileError("The file ends early");
      done += count;
    }
  },

  create(path, replaces) {
    const old = fs.statSync(replaces, { throwIfNoEntry: false });
    if (old) checkRegular(old);
    const file = fs.openSync(path, "wx", old?.mode);
    return prepared(file, () => {
      if (old) fs.fchmodSync(file, old.mode & 0o777);
      return file;
    });
  },

  write(file, bytes) {
    for (let done = 0; done < bytes.length;) {
      done += fs.writeSync(file, bytes.subarray(done, done + LARGEST_TRANSFER));
    }
  },

  sizeOf: (path) => fs.statSync(path).size,
  sync: (file) => fs.fsyncSync(file),
  close: (file) => fs.closeSync(file),
  openFolder: (path) => fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_DIRECTORY),
  makeFolder: (path) => fs.mkdirSync(path),
  rename: (from, to) => fs.renameSync(from, to),
  remove: (path) => fs.rmSync(path, { recursive: true, force: true }),
};
