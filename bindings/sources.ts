/** From what a caller gives as a source to the files in it. What the files mean is C's business. */
import { messageOf } from "../web/error.js";
import { type Disk, type Entry, type Mount, withoutDots } from "../web/files.js";
import { asBytes, asText, classOf, invalid, isBytes, wrong } from "./checks.js";
import type { Download } from "./download.js";

/** Which further files a source may have: a folder's tensors, or a model's external data. */
export type Content = "tensor" | "weights" | "program";

export interface Origin {
  /** What C opens, and what messages name. */
  path: string;
  /** The files so far. Undefined if C reads them from the disk. */
  mount: Mount | undefined;
  /** Gets files by their names in the folder, or beside the file. Undefined if there can be none. */
  getMore?: (names: string[]) => Promise<Mount>;
}

type Getter = (name: string) => Promise<Entry>;

const LIST_OF_NAMES = "names.txt";
const FOLDER: Entry = { code: "EISDIR", message: "Is a directory" };
const MISSING: Entry = { code: "ENOENT", message: "No such file among those given" };
/** Browsers fail requests when thousands are open. */
const FILES_AT_ONCE = 8;

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);
const isBlob = (value: unknown): value is Blob => /^(Blob|File)$/.test(classOf(value));

async function getAll(folder: string, names: string[], get: Getter): Promise<Mount> {
  const mount: Mount = new Map();
  const waiting = new Set(names).values();
  const work = async (): Promise<void> => {
    for (const name of waiting) mount.set(folder + name, await get(name));
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, work));
  return mount;
}

function fileOrigin(path: string, entry: Entry, get?: Getter): Origin {
  const mount = new Map([[path, entry]]);
  return { path, mount, getMore: get && ((names) => getAll(folderOf(path), names, get)) };
}

async function folderOrigin(path: string, get: Getter): Promise<Origin> {
  const getMore = (names: string[]): Promise<Mount> => getAll(`${path}/`, names, get);
  return { path, mount: (await getMore([LIST_OF_NAMES])).set(path, FOLDER), getMore };
}

/** Without the query, which may hold a secret. */
function labelOf(url: URL): string {
  return url.protocol === "data:" ? "data URL" : url.href.replace(/[?#].*/s, "");
}

/** Files beside a URL get its query too, as it may be what grants access. */
function neighboursOf(url: URL, download: Download, folder = folderOf(url.pathname)): Getter {
  return (name) => {
    const neighbour = new URL(url);
    neighbour.pathname = folder + name.split("/").map(encodeURIComponent).join("/");
    return download.url(neighbour);
  };
}

const hasNeighbours = (url: URL): boolean => url.pathname.startsWith("/");

async function fromUrl(url: URL, content: Content, download: Download): Promise<Origin> {
  if (!hasNeighbours(url)) return fileOrigin(labelOf(url), await download.url(url));
  if (content !== "weights" || /\.(npz|safetensors|pth?|bin|ckpt)$/i.test(url.pathname)) {
    return fileOrigin(labelOf(url), await download.url(url), neighboursOf(url, download));
  }
  const folder = url.pathname.replace(/\/*$/, "/");
  return folderOrigin(labelOf(url).replace(/\/+$/, ""), neighboursOf(url, download, folder));
}

async function fromResponse(response: Response, download: Download): Promise<Origin> {
  const entry = await download.response(response);
  if (!response.url) return fileOrigin("response", entry);
  const url = new URL(response.url);
  const get = hasNeighbours(url) ? neighboursOf(url, download) : undefined;
  return fileOrigin(labelOf(url), entry, get);
}

function asFiles(source: unknown, what: string): Map<string, unknown> {
  if (classOf(source) === "Map") {
    const pairs = [...(source as Map<unknown, unknown>)];
    return new Map(pairs.map(([path, file]) => [asText(path, `${what}: each path`), file]));
  }
  if (!Array.isArray(source) && classOf(source) !== "FileList") {
    throw wrong(what, "a path, a URL, a Response, a Blob, bytes or a list of files", source);
  }
  return new Map(
    Array.from(source as ArrayLike<File>, (file) => {
      if (classOf(file) !== "File") throw wrong(`${what}: each element`, "a File", file);
      return [file.webkitRelativePath || file.name, file];
    }),
  );
}

/** The file from which loading starts: the only one, or else the topmost that fits. */
function mainFile(paths: string[], content: Content, what: string): string {
  const [pattern, wanted] = {
    tensor: [/\.npy$/i, ".npy file"] as const,
    weights: [
      /(^|\/)names\.txt$|\.(npz|safetensors)$/i,
      "names.txt, .npz or .safetensors",
    ] as const,
    program: [/\.onnx$/i, ".onnx file"] as const,
  }[content];
  const depth = (path: string): number => path.split("/").length;
  const fitting = paths.length === 1 ? paths : paths.filter((path) => pattern.test(path));
  const [first, second] = fitting.sort((a, b) => depth(a) - depth(b));
  if (first === undefined)
    throw invalid(`${what} has no ${wanted} among its ${paths.length} files`);
  if (second !== undefined && depth(second) === depth(first)) {
    throw invalid(`${what} has both ${first} and ${second}; give the files of one`);
  }
  return first;
}

async function fromFiles(source: unknown, content: Content, download: Download, what: string) {
  const files = asFiles(source, what);
  const read: Getter = async (path) => {
    const file = files.get(path);
    if (file === undefined) return MISSING;
    return isBlob(file) ? download.blob(file) : download.bytes(asBytes(file, `${what}: ${path}`));
  };
  const main = mainFile([...files.keys()], content, what);
  const folder = folderOf(main);
  const get: Getter = (name) => read(folder + withoutDots(name));
  if (main !== folder + LIST_OF_NAMES) return fileOrigin(main, await read(main), get);
  return folderOrigin(folder.slice(0, -1) || "files", get);
}

/** Undefined for a URL that is not a file's. */
export function pathOn(disk: Disk, place: string | URL, what: string): string | undefined {
  let path;
  try {
    path = disk.pathOf(place);
  } catch (error) {
    throw invalid(`${what} is not a usable URL: ${messageOf(error)}`);
  }
  // A URL's %00 would cut the path short in C.
  return path && asText(path, what);
}

function asUrl(place: string | URL, what: string): URL {
  const page = globalThis as { document?: Document; location?: Location };
  try {
    return new URL(place, page.document?.baseURI ?? page.location?.href);
  } catch (error) {
    throw invalid(`${what} ${JSON.stringify(place)} is not a URL: ${messageOf(error)}`);
  }
}

/** Gets a source's first file. A failure to read it is kept in the mount, for C to report. */
export async function locate(
  source: unknown,
  content: Content,
  disk: Disk | undefined,
  download: Download,
  what: string,
): Promise<Origin> {
  if (typeof source === "string" || classOf(source) === "URL") {
    const place = asText(String(source), what);
    const path = disk && pathOn(disk, place, what);
    if (path !== undefined) return { path, mount: undefined };
    return fromUrl(asUrl(place, what), content, download);
  }
  if (classOf(source) === "Response") return fromResponse(source as Response, download);
  if (isBytes(source)) return fileOrigin("bytes", download.bytes(asBytes(source, what)));
  if (!isBlob(source)) return fromFiles(source, content, download, what);
  return fileOrigin((source as Partial<File>).name ?? "blob", await download.blob(source));
}
