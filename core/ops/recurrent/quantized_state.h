/* A hidden state times 8-bit weights. The state is quantized anew each time, over its own range, so
 * a sequence has the same bits alone as in a batch. */
#ifndef ISO_OPS_QUANTIZED_STATE_H
#define ISO_OPS_QUANTIZED_STATE_H

#include "ops/operation.h"

typedef struct state_product {
    const struct kernel_set *kernels;
    /* [directions, hidden, columns] from iso_pack_integers_op, and a scale for each column. */
    const iso_tensor *weights, *scales;
    ptrdiff_t direction;
    void *scratch;
} state_product;

/* For weights of that shape. */
ptrdiff_t iso_state_product_bytes(const struct kernel_set *k, iso_dims weights);
/* For one sequence. */
void iso_multiply_state(const state_product *p, float *sums, const float *state);

#endif
