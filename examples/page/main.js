import { byId, tell } from "./dom.js";
import { digitWorker, startDrawing } from "./drawing.js";
import { startInspector } from "./inspector.js";

startDrawing();
startInspector();

try {
  const { fallbacks, ...settings } = await digitWorker.ask("settings");
  for (const [id, value] of Object.entries(settings)) byId(id).textContent = value;
  tell("fallbacks", fallbacks.join("; "));
} catch (error) {
  tell("engine-error", error.message);
}
