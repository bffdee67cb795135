// Calls from the page to its workers. The engines live there, so that nothing freezes the page.

/** Starts a worker whose script calls `serve`. */
export function startRemote(script) {
  const worker = new Worker(new URL(script, import.meta.url), { type: "module" });
  let end;
  const ended = new Promise((_, reject) => (end = reject));
  ended.catch(() => undefined); // those who ask are told
  worker.onerror = ({ message }) =>
    end(new Error(message ?? "The library could not be loaded. Start this page with make serve."));

  return {
    /** Calls one of the worker's functions. */
    ask(name, ...parameters) {
      const { port1, port2 } = new MessageChannel();
      worker.postMessage({ name, parameters }, [port2]);
      const answer = new Promise((resolve, reject) => {
        port1.onmessage = ({ data }) => {
          port1.close();
          if ("result" in data) resolve(data.result);
          else reject(Object.assign(new Error(), data));
        };
      });
      return Promise.race([answer, ended]);
    },

    /** The only way to interrupt a computation. Pending calls reject with an AbortError. */
    stop() {
      worker.terminate();
      end(new DOMException("The worker was stopped.", "AbortError"));
    },
  };
}

/** The worker's side. Each function is given the engine, and then the caller's parameters. */
export function serve(startingEngine, functions) {
  self.onmessage = async ({ data: { name, parameters }, ports: [port] }) => {
    try {
      port.postMessage({ result: await functions[name](await startingEngine, ...parameters) });
    } catch ({ message, code }) {
      port.postMessage({ message, code });
    }
  };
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
