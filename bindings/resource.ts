/// <reference lib="esnext.disposable" preserve="true" />
/** What tensors, stores and programs have in common: each stands for a handle in C. */
import type { Pointer } from "../web/exports.js";
import { invalid, wrong } from "./checks.js";
import type { Releasable } from "./ownership.js";
import type { Runtime } from "./runtime.js";

/** @internal */
export interface Kind {
  name: string;
  check: "iso_check" | "iso_check_weights" | "iso_check_program" | "iso_check_trainer";
  free: "iso_free" | "iso_weights_free" | "iso_program_free" | "iso_trainer_free";
}

/** @internal */
export class HandleRef implements Releasable {
  readonly runtime: Runtime;
  readonly kind: Kind;
  /** 0 once it has been released. */
  handle: Pointer;
  /** A lent handle stays C's, so it is not freed from here. */
  readonly isLent: boolean;
  isWatched = false;
  isDisowned = false;

  constructor(runtime: Runtime, kind: Kind, handle: Pointer, isLent: boolean) {
    this.runtime = runtime;
    this.kind = kind;
    this.handle = handle;
    this.isLent = isLent;
  }

  release(): void {
    const { runtime, handle } = this;
    this.handle = 0;
    if (this.isWatched) runtime.ownership.unwatch(this);
    if (handle && !this.isLent && !runtime.isDisposed) runtime.c[this.kind.free](handle);
  }
}

/** @internal Without `Symbol.dispose`, code that is transpiled from `using` looks for this key. */
export const disposeKey = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("Symbol.dispose");

export interface Resource {
  [Symbol.dispose](): void;
}

/** Something that lives in an engine's memory. */
export abstract class Resource {
  readonly #ref: HandleRef;

  /** @internal Takes the handle over. If that carries a problem, it is freed and thrown. */
  protected constructor(runtime: Runtime, kind: Kind, handle: Pointer, isLent = false) {
    const problem = isLent ? 0 : runtime.c[kind.check](handle);
    this.#ref = new HandleRef(runtime, kind, handle, isLent);
    if (problem) {
      const error = runtime.errorOf(problem);
      this.#ref.release();
      throw error;
    }
    runtime.ownership.adopt(this);
  }

  /** @internal */
  get ref(): HandleRef {
    return this.#ref;
  }

  /** Frees it now. Any later use throws, but a second `dispose` does nothing. */
  dispose(): void {
    this.#ref.release();
  }

  get [Symbol.toStringTag](): string {
    return this.#ref.kind.name;
  }
}

Object.assign(Resource.prototype, {
  [disposeKey](this: Resource): void {
    this.dispose();
  },
});

/**
 * @internal The handle of an argument, which must be alive and of this kind and engine. Ask for it
 * after reading the caller's options, whose getters could dispose of it.
 */
export function handleOf(runtime: Runtime, kind: Kind, value: unknown, what: string): Pointer {
  const ref = value instanceof Resource ? value.ref : undefined;
  if (ref?.kind !== kind) throw wrong(what, `a ${kind.name} object`, value);
  if (ref.runtime !== runtime) throw invalid(`${what} belongs to another engine`);
  if (!ref.handle) throw invalid(`${what} has been disposed, or its scope has ended`);
  return ref.handle;
}
