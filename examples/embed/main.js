// Ranks sentences by how near their meaning is to the first one's.
import { init } from "isotensor";
import { loadEmbedder } from "./embed.js";

const [folder, query, ...sentences] = process.argv.slice(2);
if (sentences.length === 0) {
  console.error("usage: node main.js FOLDER QUERY SENTENCE...");
  process.exit(2);
}

const iso = await init();
const embed = await loadEmbedder(iso, folder);
const similarities = embed(sentences).matmul(embed([query]).reshape([-1]));
for (const index of similarities.argTopK(sentences.length, 0).toList()) {
  console.log(similarities.readFlat(Number(index)).toFixed(3), sentences[index]);
}
