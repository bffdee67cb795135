// Answers a question with SmolLM2, and prints each token as it comes.
import { readFileSync, writeSync } from "node:fs";
import { init } from "isotensor";
import { generate, promptFor } from "./chat.js";
import { makeTokenizer } from "./tokenizer.js";

const [model, vocabulary, question, ...numbers] = process.argv.slice(2);
if (question === undefined) {
  console.error("usage: node main.js MODEL.onnx vocab.json QUESTION [TOKENS [TEMPERATURE [SEED]]]");
  process.exit(2);
}
const [mostTokens, temperature, seed] = numbers.map(Number);

const iso = await init();
const program = await iso.loadProgram(model);
const tokenizer = makeTokenizer(JSON.parse(readFileSync(vocabulary, "utf8")));
const prompt = promptFor(tokenizer, question);
for (const token of generate(iso, program, prompt, { mostTokens, temperature, seed })) {
  writeSync(process.stdout.fd, tokenizer.decode(token));
}
console.log();
