import "./main.js";

globalThis.report.then((report) => postMessage(report), reportError);
