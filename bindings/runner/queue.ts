/** Runs wait here rather than in the worker's mailbox, where they could not be withdrawn. */
import { abortable } from "../signals.js";
import { discard, type Parcel } from "./inputs.js";

interface Run<Result> {
  parcels: Parcel[];
  resolve: (result: Result) => void;
  reject: (reason: unknown) => void;
}

export class Queue<Result> {
  readonly #perform: (parcels: Parcel[]) => Promise<Result>;
  readonly #keepsLatestOnly: boolean;
  readonly #waiting = new Set<Run<Result>>();
  #isBusy = false;

  constructor(perform: (parcels: Parcel[]) => Promise<Result>, keepsLatestOnly: boolean) {
    this.#perform = perform;
    this.#keepsLatestOnly = keepsLatestOnly;
  }

  /** A run that is aborted after it has started is finished, and its result dropped. */
  async add(parcels: Parcel[], signal: AbortSignal | undefined): Promise<Result> {
    let run: Run<Result> | undefined;
    const enqueue = (): Promise<Result> =>
      new Promise((resolve, reject) => {
        for (const older of this.#keepsLatestOnly ? this.#waiting : []) {
          this.#withdraw(older, new DOMException("run: a later run took its place", "AbortError"));
        }
        this.#waiting.add((run = { parcels, resolve, reject }));
        if (!this.#isBusy) void this.#drain();
      });
    try {
      return await abortable(signal, enqueue);
    } catch (error) {
      if (run) this.#withdraw(run, error);
      throw error;
    }
  }

  #withdraw(run: Run<Result>, reason: unknown): void {
    if (!this.#waiting.delete(run)) return;
    discard(run.parcels);
    run.reject(reason);
  }

  async #drain(): Promise<void> {
    this.#isBusy = true;
    for (const run of this.#waiting) {
      this.#waiting.delete(run);
      await this.#perform(run.parcels).then(run.resolve, run.reject);
      discard(run.parcels);
    }
    this.#isBusy = false;
  }
}
