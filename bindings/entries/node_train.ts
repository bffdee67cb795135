/** `isotensor/train` in Node. Its types are those of browser_train.ts. */
import { withTraining } from "../train/engine.js";
import type * as api from "./browser_train.js";
import { init as initEngine } from "./node.js";

export * from "./node.js";

export const init: typeof api.init = async (options) => withTraining(await initEngine(options));
