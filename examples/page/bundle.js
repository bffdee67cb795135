// A model's ONNX file with its external data, which may arrive later and outside its subfolder.

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

/** The name of the file of external data that a failed load blames, or undefined. */
export const blamedData = (error) => /external data "(.*?)": /.exec(error.message)?.[1];

export class Bundle {
  /** What `loadProgram` takes. */
  files;
  #folder;
  /** The paths of the files that came outside any folder, and so may belong in one. */
  #loose = new Set();

  constructor(modelPath, pairs) {
    this.files = new Map(pairs);
    this.#folder = folderOf(modelPath);
    for (const [path] of pairs) if (!folderOf(path)) this.#loose.add(path);
  }

  /** Later files count as lying beside the model. */
  add(pairs) {
    for (const [path, file] of pairs) {
      this.files.set(this.#folder + path, file);
      if (!folderOf(path)) this.#loose.add(this.#folder + path);
    }
  }

  /** Moves a loose file to the subfolder in which the model seeks it. False if there is none. */
  supply(name) {
    const wanted = this.#folder + name.replace(/^(\.\/)+/, "");
    const path = [...this.#loose].find((path) => wanted.endsWith(`/${this.files.get(path).name}`));
    if (path === undefined || path === wanted) return false;
    this.files.set(wanted, this.files.get(path));
    this.files.delete(path);
    this.#loose.delete(path);
    return true;
  }
}
