// SmolLM2 as an ONNX file with a cache, in any of its forms, in Node or in a page.

const START_OF_TURN = 1;
const END_OF_TURN = 2;
const SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

export function promptFor({ encode }, question) {
  const turn = (text) => [START_OF_TURN, ...encode(text), END_OF_TURN, ...encode("\n")];
  return [
    ...turn(`system\n${SYSTEM}`),
    ...turn(`user\n${question}`),
    START_OF_TURN,
    ...encode("assistant\n"),
  ];
}

/** Yields the tokens that follow the prompt, until the model ends its turn. */
export function* generate(iso, program, prompt, { mostTokens = 256, temperature = 0, seed = 0 }) {
  const row = (values) => iso.fromList([1, values.length], Int32Array.from(values));
  const pasts = program.inputs.filter(({ name }) => name.startsWith("past_key_values"));
  let cache = pasts.map(({ shape }) => iso.zeros([1, shape[1], 0, shape[3]]));

  function advance(tokens, step) {
    const first = cache[0].shape[2];
    const outputs = program.run({
      input_ids: row(tokens),
      position_ids: row(tokens.map((_, i) => first + i)),
      attention_mask: row(Array(first + tokens.length).fill(1)),
      ...Object.fromEntries(pasts.map(({ name }, i) => [name, cache[i]])),
    });
    const logits = outputs.logits.slice(1, tokens.length - 1, 1, 1);
    const token = logits.sample(temperature, { topK: 50, topP: 0.9, seed, step }).item();
    for (const past of cache) past.dispose();
    return [
      Number(token),
      pasts.map(({ name }) => outputs[name.replace("past_key_values", "present")]),
    ];
  }

  try {
    for (let step = 0, tokens = prompt; step < mostTokens; step++) {
      const [token, longer] = iso.scope(() => advance(tokens, step));
      cache = longer;
      if (token === END_OF_TURN) return;
      yield token;
      tokens = [token];
    }
  } finally {
    for (const past of cache) past.dispose();
  }
}
