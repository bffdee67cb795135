/// <reference lib="esnext.disposable" preserve="true" />
/** Who frees a tensor, a store or a program: its holder, a scope, or at last the collector. */
import type { Pointer } from "../web/exports.js";
import { asFunction, invalid, isPlainObject, wrong } from "./checks.js";
import type { Engine } from "./engine.js";
import type { Runtime } from "./runtime.js";

/** @internal */
export interface Kind {
  name: string;
  check: "iso_check" | "iso_check_weights" | "iso_check_program";
  free: "iso_free" | "iso_weights_free" | "iso_program_free";
}

/** @internal A handle in C, apart from the object on it so that it can outlive that. */
export interface Claim {
  readonly runtime: Runtime;
  readonly kind: Kind;
  /** 0 once it is given up. */
  handle: Pointer;
  /** C frees a handle that it has only lent. */
  readonly isLent: boolean;
  isWatched: boolean;
}

/** @internal Where `using` is compiled for an engine without it, this is the key it looks for. */
export const disposeKey = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("Symbol.dispose");

function release(claim: Claim): void {
  const { runtime, handle } = claim;
  claim.handle = 0;
  if (claim.isWatched) runtime.ownership.unwatch(claim);
  if (handle && !claim.isLent && !runtime.isDisposed) runtime.c[claim.kind.free](handle);
}

export interface Resource {
  [Symbol.dispose](): void;
}

/** Something that lives in an engine's memory. */
export abstract class Resource {
  readonly #claim: Claim;

  /** @internal Takes the handle over. If that carries a problem, it is freed and thrown. */
  protected constructor(runtime: Runtime, kind: Kind, handle: Pointer, isLent = false) {
    const problem = isLent ? 0 : runtime.c[kind.check](handle);
    this.#claim = { runtime, kind, handle, isLent, isWatched: false };
    if (problem) {
      const error = runtime.errorOf(problem);
      release(this.#claim);
      throw error;
    }
    runtime.ownership.adopt(this);
  }

  /** @internal */
  get claim(): Claim {
    return this.#claim;
  }

  /** Frees it now. Any later use throws, but a second `dispose` does nothing. */
  dispose(): void {
    release(this.#claim);
  }

  /** The engine that it belongs to: for a model that needs `concat` or `fromList`, say. */
  get engine(): Engine {
    const { engine } = this.#claim.runtime;
    if (!engine) throw invalid("a runner has no engine to call");
    return engine;
  }

  get [Symbol.toStringTag](): string {
    return this.#claim.kind.name;
  }
}

Object.assign(Resource.prototype, {
  [disposeKey](this: Resource): void {
    this.dispose();
  },
});

/** @internal The handle of an argument, which must be alive and of this kind and engine. */
export function handleOf(runtime: Runtime, kind: Kind, value: unknown, what: string): Pointer {
  const claim = value instanceof Resource ? value.claim : undefined;
  if (claim?.kind !== kind) throw wrong(what, `a ${kind.name} object`, value);
  if (claim.runtime !== runtime) throw invalid(`${what} belongs to another engine`);
  if (!claim.handle) throw invalid(`${what} has been disposed, or its scope has ended`);
  return claim.handle;
}

/** A value and the objects in it, through arrays and plain objects. */
function reachableFrom(root: unknown): Set<unknown> {
  const reached = new Set([root]);
  for (const value of reached) {
    if (!Array.isArray(value) && !isPlainObject(value)) continue;
    for (const part of Object.values(value)) if (typeof part === "object") reached.add(part);
  }
  return reached;
}

/** @internal */
export class Ownership {
  #scope: Resource[] | undefined;
  readonly #collector = new FinalizationRegistry(release);

  /** Registering with the collector is slow, so only what is in no scope is watched. */
  adopt(resource: Resource): void {
    if (this.#scope) {
      this.#scope.push(resource);
    } else if (resource.claim.handle) {
      resource.claim.isWatched = true;
      this.#collector.register(resource, resource.claim, resource.claim);
    }
  }

  unwatch(claim: Claim): void {
    claim.isWatched = false;
    this.#collector.unregister(claim);
  }

  scope<Result>(action: () => Result, what: string): Result {
    asFunction(action, what);
    const outer = this.#scope;
    const made: Resource[] = (this.#scope = []);
    let kept: Set<unknown> | undefined;
    try {
      const result = action();
      refusePromise(result, what);
      kept = reachableFrom(result);
      return result;
    } finally {
      this.#scope = outer;
      for (const resource of made) {
        if (kept?.has(resource)) this.adopt(resource);
        else release(resource.claim);
      }
    }
  }
}

/** @internal */
export function refusePromise(result: unknown, what: string): void {
  if (typeof (result as { then?: unknown } | null | undefined)?.then !== "function") return;
  // It will fail on its freed tensors, and that must not end the process as well.
  Promise.resolve(result).catch(() => undefined);
  throw invalid(`${what} returned a promise; it must be synchronous, so await before or after it`);
}
