/* Element-wise operations in a row, computed an area at a time, so that what one hands to the next
 * stays in the cache. Each link is computed by its own record, and so the bits are the same. */
#ifndef ISO_OPS_ELEMENTWISE_CHAIN_H
#define ISO_OPS_ELEMENTWISE_CHAIN_H

#include "kernels/math.h"
#include "ops/elementwise/typed.h"
#include "ops/walk.h"

enum { MAX_LINKS = 8, MAX_LINK_OPERANDS = MAX_WALKED - 1 };

typedef struct chain_link {
    const operation *operation;
    union {
        mapping mapping;
        typed_params typed;
        iso_dtype cast;
    } params;
    iso_dtype dtype; /* of its result */
    int count;
    /* Each is an operand of the chain, or MAX_OPERANDS plus the number of an earlier link. */
    int operands[MAX_LINK_OPERANDS];
} chain_link;

typedef struct chain_params {
    chain_link links[MAX_LINKS];
    int count;
} chain_params;

/* It gives the last link's result. At most MAX_LINK_OPERANDS of its operands may have more than one
 * element. */
extern const operation iso_chain_op;

#endif
