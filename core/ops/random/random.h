/* Random numbers as a function of a seed, a counter, a stream and the element's index. Nothing is
 * carried from one draw to the next, so neither the threads nor the target change a bit. */
#ifndef ISO_OPS_RANDOM_H
#define ISO_OPS_RANDOM_H

#include "ops/operation.h"

typedef enum distribution {
    UNIFORM, /* between 0 and 1, and never either */
    NORMAL   /* with mean 0 and variance 1 */
} distribution;

/* Uses up `state`, two i64: the seed, and a counter that its owner changes to get new values. Draws
 * that share a state are independent if their streams differ. */
iso_tensor *iso_draw(iso_tensor *state, uint64_t stream, distribution kind, iso_dims shape);

#endif
