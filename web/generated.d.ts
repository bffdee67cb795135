// Modules that build/package.js makes.

declare module "generated:packed-module" {
  /** The linked module, deflated, in base64. As JavaScript it cannot be lost by a bundler. */
  export const deflated: string;
  export const landmarks: import("./variants.js").Landmarks;
}

declare module "generated:worker-source" {
  /** The worker's script for this host, whole. */
  const source: string;
  export default source;
}

declare module "generated:signatures" {
  /** bindings/operations.ts as data. */
  const signatures: import("../bindings/call.js").Signature[];
  export default signatures;
}
