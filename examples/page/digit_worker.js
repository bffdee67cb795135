// Classifies the drawings. It has an engine of its own, so cancelling a model forgets no lesson.
import { init } from "../../dist/index.js";
import { digits } from "../digits/digits.js";
import { serve } from "./remote.js";

let weights;

serve(init(), {
  settings: ({ backend, arithmetic, threads, fallbacks }) => ({
    backend,
    arithmetic,
    threads,
    fallbacks,
  }),

  async classify(iso, image) {
    weights ??= await iso.loadWeights(new URL("../digits/weights/", import.meta.url));
    const start = performance.now();
    const scores = iso.scope(() => {
      const grey = iso.fromImage(image).slice(1, 0, 1, 1);
      return Array.from(iso.run(digits, weights, grey).toList());
    });
    return { scores, milliseconds: performance.now() - start };
  },

  async teach(iso, image, digit) {
    const { teach } = await import("./teacher.js");
    const { bytes, count } = teach(image, digit);
    weights?.dispose();
    weights = iso.decodeWeights(bytes);
    return count;
  },
});
