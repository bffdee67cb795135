/* Byte-pair encoding from a vocab.json, in which a token's number is also the rank of its merge. */
#ifndef TOKENIZER_H
#define TOKENIZER_H

#include <stddef.h>
#include <stdint.h>

typedef struct tokenizer tokenizer;

/* NULL if the file cannot be read or is no such vocabulary. Give the result to `free`. */
tokenizer *load_tokenizer(const char *path);

/* Writes at most one token per byte, and gives their number. Outside ASCII every character counts
 * as a letter, so such punctuation may be cut otherwise than in training. */
size_t encode(const tokenizer *t, const char *text, int64_t *tokens);

/* Lends the token's bytes, which may be only a part of a character. */
const char *decode(const tokenizer *t, int64_t token);

#endif
