/* Matrix products of i64 or f64, which have no tuned kernel. */
#ifndef ISO_OPS_PRODUCT_WIDE_MATMUL_H
#define ISO_OPS_PRODUCT_WIDE_MATMUL_H

#include "ops/operation.h"

extern const operation iso_wide_matmul_op;

static inline bool has_f64(const iso_tensor *a, const iso_tensor *b) {
    return iso_dtype_of(a) == ISO_F64 || iso_dtype_of(b) == ISO_F64;
}

/* As iso_matmul, but in f64 if an operand has that type, and else in i64. Integers wrap. A float's
 * product is rounded before it is added, in either arithmetic. */
iso_tensor *iso_wide_matmul(iso_tensor *a, iso_tensor *b);

#endif
