/** Who frees a tensor, a store or a program: its owner, a scope, or at last the collector. */
import { asFunction, invalid, isPlainObject } from "./checks.js";

/** @internal An object's handle in C. It is a separate object, so that a finalizer can free it. */
export interface Releasable {
  /** Frees it, unless that has been done. */
  release(): void;
  /** Whether the collector would release it. */
  isWatched: boolean;
  /** Whether its scope is to leave it alone. */
  isDisowned: boolean;
}

/** @internal */
export interface Owner {
  readonly ref: Releasable;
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
  #scope: Owner[] | undefined;
  readonly #collector = new FinalizationRegistry<Releasable>((ref) => ref.release());

  /** Registering with the collector is slow, so only what is in no scope is watched. */
  adopt(owner: Owner): void {
    if (this.#scope) {
      this.#scope.push(owner);
    } else {
      owner.ref.isWatched = true;
      this.#collector.register(owner, owner.ref, owner.ref);
    }
  }

  unwatch(ref: Releasable): void {
    ref.isWatched = false;
    this.#collector.unregister(ref);
  }

  /** Takes an object from its scope. Nothing frees it but its own `dispose`. */
  disown<Kept extends Owner>(owner: Kept): Kept {
    owner.ref.isDisowned = true;
    return owner;
  }

  /** What `action` makes outlives the scopes around it. */
  unscoped<Result>(action: () => Result): Result {
    const outer = this.#scope;
    this.#scope = undefined;
    try {
      return action();
    } finally {
      this.#scope = outer;
    }
  }

  scope<Result>(action: () => Result, what: string): Result {
    asFunction(action, what);
    const outer = this.#scope;
    const made: Owner[] = (this.#scope = []);
    let kept: Set<unknown> | undefined;
    try {
      const result = action();
      refusePromise(result, what);
      kept = reachableFrom(result);
      return result;
    } finally {
      this.#scope = outer;
      for (const owner of made) {
        if (owner.ref.isDisowned) continue;
        if (kept?.has(owner)) this.adopt(owner);
        else owner.ref.release();
      }
    }
  }
}

/** @internal */
export function refusePromise(result: unknown, what: string): void {
  if (typeof (result as { then?: unknown } | null | undefined)?.then !== "function") return;
  // The promise will reject on its freed tensors, and an unhandled rejection would end Node.
  Promise.resolve(result).catch(() => undefined);
  throw invalid(`${what} returned a promise; it must be synchronous, so await before or after it`);
}
