/** The script of every worker thread: one of the pool, or a runner with a pool of its own. */
import { parentPort, type Transferable, workerData } from "node:worker_threads";
import { serve } from "../../web/link.js";
import { nodeHost } from "../../web/node_host.js";
import { poolMethods } from "../../web/pool.js";
import { runnerMethods } from "../runner/service.js";

const methods = { ...poolMethods, ...runnerMethods(nodeHost(workerData as string)) };
const receive = serve(methods, (reply, transfer) => {
  parentPort?.postMessage(reply, transfer as Transferable[]);
});
parentPort?.on("message", receive).on("messageerror", (error) => {
  throw error;
});
