/** The script of every web worker: a thread of the pool, or a runner with a pool of its own. */
import { browserHost } from "../../web/browser_host.js";
import { type Request, serve } from "../../web/link.js";
import { poolMethods } from "../../web/pool.js";
import { runnerMethods } from "../runner/service.js";

// A development server may have turned the file into a module.
const type = location.protocol === "blob:" ? "classic" : "module";
const host = browserHost([() => new Worker(location.href, { type })]);

const receive = serve({ ...poolMethods, ...runnerMethods(host) }, (reply, transfer) => {
  self.postMessage(reply, { transfer });
});
self.onmessage = (event: MessageEvent<Request>) => {
  receive(event.data);
};
self.onmessageerror = () => {
  throw new Error("a message to it could not be read");
};
