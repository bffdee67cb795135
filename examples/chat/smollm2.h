/* SmolLM2-135M, a language model of Llama's design. */
#ifndef SMOLLM2_H
#define SMOLLM2_H

#include <isotensor.h>

/* Reads "tokens", and the keys and values of all earlier tokens. Gives the next token's "logits",
 * and the longer keys and values under their old names. */
iso_weights *smollm2(iso_weights *w, iso_weights *inputs, void *user);

/* The keys and values before the first token. */
iso_weights *smollm2_empty_cache(void);

#endif
