import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../../..", import.meta.url));

/** The headers under which a page may use threads. */
export const isolation = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

const types = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

function sendFile(response, folder, path) {
  // Hidden files, and with them "..", are not served.
  if (/[\\/]\./.test(path)) return response.writeHead(404).end();
  const file = join(folder, path, path.endsWith("/") ? "index.html" : "");
  const status = statSync(file, { throwIfNoEntry: false });
  if (!status?.isFile()) return response.writeHead(404).end();
  response.writeHead(200, {
    "Content-Type": types[extname(file)] ?? "application/octet-stream",
    "Content-Length": status.size,
  });
  createReadStream(file)
    .on("error", () => response.destroy())
    .pipe(response);
}

/**
 * Serves a folder on loopback. `routes` maps a path to a body, or to a function of the request and
 * the response. /blank.html is an empty page. `requests` lists the paths that were asked for.
 */
export async function serve({ folder = root, headers = isolation, routes = {}, port = 0 } = {}) {
  const pages = { "/blank.html": '<!doctype html><link rel="icon" href="data:,">', ...routes };
  const requests = [];
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    try {
      const path = decodeURIComponent(new URL(request.url, "http://localhost").pathname);
      requests.push(path);
      const page = pages[path];
      if (page === undefined) sendFile(response, folder, path);
      else if (typeof page === "function") page(request, response);
      else response.setHeader("Content-Type", types[extname(path)] ?? "text/plain").end(page);
    } catch {
      response.writeHead(400).end();
    }
  });
  // A test that blocks for some seconds would otherwise find its connection closed.
  server.keepAliveTimeout = 0;
  await new Promise((resolve, reject) =>
    server.on("error", reject).listen(port, "127.0.0.1", resolve),
  );
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
