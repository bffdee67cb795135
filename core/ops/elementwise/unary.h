/* Functions of one element. */
#ifndef ISO_OPS_UNARY_H
#define ISO_OPS_UNARY_H

#include "kernels/math.h"
#include "ops/operation.h"

#include <isotensor/arithmetic.h>

/* By map_function. The params are the `mapping`. */
extern const operation iso_unary_ops[];

static inline bool is_unary(const operation *op) {
    return op && op->compute == iso_unary_ops[0].compute;
}

iso_tensor *iso_map(iso_tensor *t, mapping m);

/* One of the two functions is set. */
typedef struct apply_params {
    iso_function function;
    iso_indexed_function indexed;
    void *user;
} apply_params;

extern const operation iso_apply_op;

#endif
