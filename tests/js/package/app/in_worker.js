// A user's page that does all its work in a worker of its own.
const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });

globalThis.report = new Promise((resolve, reject) => {
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = ({ message }) => reject(new Error(message));
});
