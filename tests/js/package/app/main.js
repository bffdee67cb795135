// A user's page. It leaves its findings in `globalThis.report`.
import { createRunner, init } from "isotensor";

async function classify() {
  const iso = await init({ threads: 2 });
  const image = await iso.loadNpy("/digits/samples/7.npy");
  const scores = (await iso.loadProgram("/digits/model.onnx")).run(image);
  const engine = { digit: scores.argmax(1).item("f32"), threads: iso.threads, why: iso.fallbacks };

  const runner = await createRunner("/digits/model.onnx", { threads: 2 })
    .then(async ({ run, threads }) => {
      const { data } = (await run({ image: { shape: image.shape, data: image.toList() } })).scores;
      return { digit: data.indexOf(Math.max(...data)), threads };
    })
    .catch((error) => error.message);
  return { engine, runner };
}

globalThis.report = classify();
