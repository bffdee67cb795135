// The engine lives in a worker, so that a large model cannot freeze the page.

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });

const broken = new Promise((_, reject) => {
  worker.onerror = ({ message }) =>
    reject(
      new Error(message ?? "The library could not be loaded. Start this page with make serve."),
    );
});

/** Calls one of the functions in worker.js. */
export function ask(name, ...parameters) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage({ name, parameters }, [port2]);
  const answer = new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      if ("error" in data) reject(new Error(data.error));
      else resolve(data.result);
    };
  });
  return Promise.race([answer, broken]);
}

/**
 * Wraps an async task so that one runs at a time, and all calls made meanwhile cost one more run.
 * The task is given a function that tells whether such a call has made its work stale.
 */
export function coalesced(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task(() => wanted);
      }
    } finally {
      running = false;
    }
  };
}
