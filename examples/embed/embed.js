// Sentence embeddings from a published ONNX file of all-MiniLM-L6-v2, unchanged.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

const MAX_TOKENS = 256; // the longest texts that the model was trained on

/**
 * Gives a function from sentences to a [sentences, 384] tensor whose rows have length 1. The 8-bit
 * file is a quarter the size of "onnx/model.onnx", which is float32.
 */
export async function loadEmbedder(iso, folder, file = "onnx/model_quantized.onnx") {
  const json = async (name) => JSON.parse(await readFile(join(folder, name), "utf8"));
  const tokenizer = new Tokenizer(
    await json("tokenizer.json"),
    await json("tokenizer_config.json"),
  );
  const program = await iso.loadProgram(join(folder, file));

  const tokenize = (sentence) => {
    const { ids } = tokenizer.encode(sentence);
    return ids.length > MAX_TOKENS ? [...ids.slice(0, MAX_TOKENS - 1), ids.at(-1)] : ids;
  };

  return (sentences) =>
    iso.scope(() => {
      // Each batch is padded to its longest sentence, and the mask tells tokens from padding.
      const rows = sentences.map(tokenize);
      const length = Math.max(...rows.map((row) => row.length));
      const padded = (value) => {
        const values = new Int32Array(rows.length * length);
        rows.forEach((row, index) => values.set(row.map(value), index * length));
        return iso.fromList([rows.length, length], values);
      };
      const mask = padded(() => 1);
      const { last_hidden_state: tokens } = program.run({
        input_ids: padded((id) => id),
        attention_mask: mask,
        token_type_ids: padded(() => 0),
      });
      return tokens
        .mul(mask.reshape([rows.length, length, 1]))
        .sumAxis(1)
        .normalize(1);
    });
}
