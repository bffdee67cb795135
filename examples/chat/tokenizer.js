// Byte-pair encoding from a vocab.json, in which a token's number is also the rank of its merge.

const WORDS = /'(?:[stmd]|re|ve|ll)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+/gu;

/** The file spells the bytes that cannot be printed as the characters from U+0100 on. */
function spellings() {
  let next = 0x100;
  return Array.from({ length: 256 }, (_, byte) => {
    const isPrintable = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCharCode(isPrintable ? byte : next++);
  });
}

export function makeTokenizer(vocabulary) {
  const tokens = new Map(Object.entries(vocabulary));
  const names = new Map(Array.from(tokens, ([name, token]) => [token, name]));
  const letters = spellings();

  function encodeWord(word) {
    const parts = Array.from(new TextEncoder().encode(word), (byte) => letters[byte]);
    for (;;) {
      const merged = parts.slice(1).map((part, i) => tokens.get(parts[i] + part) ?? Infinity);
      const best = Math.min(...merged);
      if (best === Infinity) return parts.flatMap((part) => tokens.get(part) ?? []);
      parts.splice(merged.indexOf(best), 2, names.get(best));
    }
  }

  return {
    encode: (text) => (text.match(WORDS) ?? []).flatMap(encodeWord),
    /** The token's bytes, which may be only a part of a character. */
    decode: (token) => Uint8Array.from(names.get(token), (letter) => letters.indexOf(letter)),
  };
}
