/** `isotensor/train` outside Node. It is the whole package, on a module that can also train. */
import { type TrainingEngine, withTraining } from "../train/engine.js";
import type { InitOptions } from "../types.js";
import { init as initEngine } from "./browser.js";

export * from "./browser.js";
export type { TrainingEngine } from "../train/engine.js";
export type { Trainer } from "../train/trainer.js";
export type * from "../train/types.js";

/** Starts an engine that has gradients and trainers besides all the rest. */
export async function init(options?: InitOptions): Promise<TrainingEngine> {
  return withTraining(await initEngine(options));
}
