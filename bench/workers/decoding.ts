/** A decoder's tokens one after another, for any library's kind of tensor. */

import type { Input, Run } from "./protocol.ts";

const TOKENS_PER_START = 32;

export interface Library<Tensor> {
  make(input: Input): Tensor;
  run(feed: Record<string, Tensor>): Promise<Record<string, Tensor>> | Record<string, Tensor>;
  read(tensor: Tensor): Float32Array;
  free(tensor: Tensor): void;
}

/** An integer input, such as the positions, after `tokens` more tokens; undefined if unchanged. */
function moved(name: string, input: Input, tokens: number): Input | undefined {
  const { data } = input;
  if (!(data instanceof BigInt64Array)) return undefined;
  if (name.includes("position")) return { ...input, data: data.map((at) => at + BigInt(tokens)) };
  if (name !== "attention_mask") return undefined;
  const length = data.length + tokens;
  return { ...input, shape: [1, length], data: new BigInt64Array(length).fill(1n) };
}

export function decoder<Tensor>(inputs: [string, Input][], library: Library<Tensor>): Run {
  const first = Object.fromEntries(inputs.map(([name, input]) => [name, library.make(input)]));
  const feed = { ...first };
  let tokens = 0;

  function replace(name: string, tensor: Tensor): void {
    const old = feed[name];
    if (old && old !== first[name]) library.free(old);
    feed[name] = tensor;
  }

  function restart(): void {
    for (const [name, tensor] of Object.entries(first)) replace(name, tensor);
    tokens = 0;
  }

  async function next(): Promise<Float32Array> {
    if (tokens === TOKENS_PER_START) restart();
    let logits: Float32Array = new Float32Array();
    for (const [name, tensor] of Object.entries(await library.run(feed))) {
      if (name === "logits") logits = library.read(tensor);
      if (name === "logits" || name.includes(".encoder.")) library.free(tensor);
      else replace(name.replace("present", "past_key_values"), tensor);
    }
    tokens++;
    for (const [name, input] of inputs) {
      const later = moved(name, input, tokens);
      if (later) replace(name, library.make(later));
    }
    return logits;
  }

  return Object.assign(next, { restart });
}
