// A user's TypeScript. It is compiled and never run.
import { createRunner, init, IsoError, type Model, type Tensor } from "isotensor";

export async function main(): Promise<unknown> {
  const iso = await init({ threads: 2, arithmetic: "unfused" });
  const model: Model = (w, x) => x.conv2d(w.take("w"), null, 1, 1, { leakyRelu: 0.1 }).add(1);
  using x: Tensor = iso.zeros([1, 1, 4, 4]);
  const values: Float32Array = iso.run(model, await iso.loadWeights("w"), x).toList("f32");
  const names: string[] = iso.weightNames(iso.newWeights());
  // @ts-expect-error The axis is required.
  x.softmax();
  // @ts-expect-error There is no such activation.
  iso.activate(x, "rellu");
  // @ts-expect-error What is internal is not published.
  void x.claim;
  const runner = await createRunner(new URL("model.onnx", "file:///"), { queue: "latest" });
  return [names, IsoError, await runner.run({ input: { shape: x.shape, data: values } })];
}
