import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Tokenizer } from "@huggingface/tokenizers";
import { init } from "isotensor";
import { loadEmbedder } from "../../examples/embed/embed.js";
import { assertClose } from "../outside/answers.js";

const folder = join(process.env.ISO_CACHE, "published/minilm");
const sentences = [
  "How do I bake bread?",
  "Knead the dough, let it rise, and put it in a hot oven.",
  "The train to the airport leaves at nine.",
  "",
  "Ça coûte 12 €, n'est-ce pas ?",
  "A long report on the weather in the mountains. ".repeat(12),
];

test("padded batches of changing size and length match ONNX Runtime", async () => {
  const json = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  const tokenizer = new Tokenizer(json("tokenizer.json"), json("tokenizer_config.json"));
  const input = JSON.stringify(sentences.map((sentence) => tokenizer.encode(sentence).ids));
  const words = [join(import.meta.dirname, "embed_reference.py"), join(folder, "onnx/model.onnx")];
  const expected = JSON.parse(execFileSync("python", words, { input }));

  const iso = await init();
  const embed = await loadEmbedder(iso, folder, "onnx/model.onnx");
  for (const batch of [[0], [0, 1, 2], [3, 4], [0, 1, 2, 3, 4, 5], [5], [2, 0]]) {
    const actual = embed(batch.map((index) => sentences[index])).toList();
    const wanted = batch.flatMap((index) => expected[index]);
    assertClose(actual, wanted);
  }
  iso.dispose();
});

test("the 8-bit file ranks sentences as it does in ONNX Runtime", async () => {
  const texts = [
    "How do I bake bread?",
    "The train to the airport leaves at nine.",
    "A recipe for baking a loaf of bread at home.",
    "How do I cook rice?",
    "Knead the dough, let it rise, and put it in a hot oven.",
    "How do I repair a bicycle?",
  ];
  const json = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  const tokenizer = new Tokenizer(json("tokenizer.json"), json("tokenizer_config.json"));
  const input = JSON.stringify(texts.map((text) => tokenizer.encode(text).ids));
  const script = join(import.meta.dirname, "embed_reference.py");
  const model = join(folder, "onnx/model_quantized.onnx");
  const expected = JSON.parse(execFileSync("python", [script, model], { input }));

  const iso = await init();
  const embed = await loadEmbedder(iso, folder);
  const actual = texts.map((text) => [...embed([text]).toList()]);
  iso.dispose();
  const dot = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
  const ranking = (rows) =>
    [...rows.keys()].sort((a, b) => dot(rows[0], rows[b]) - dot(rows[0], rows[a]));
  assert.deepEqual(ranking(actual), ranking(expected));
  actual.forEach((row, index) => assert.ok(dot(row, expected[index]) > 0.99, texts[index]));
});

test("the example puts the answer to a question first", () => {
  const main = join(import.meta.dirname, "../../examples/embed/main.js");
  const words = [main, folder, sentences[0], sentences[2], sentences[1]];
  const [best] = execFileSync(process.execPath, words, { encoding: "utf8" }).split("\n");
  assert.match(best, /^0\.\d{3} Knead the dough/);
});
