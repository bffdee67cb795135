/* Arithmetic, comparison and selection, on operands that broadcast. */
#ifndef ISO_OPS_BINARY_H
#define ISO_OPS_BINARY_H

#include "kernels/element.h"
#include "ops/operation.h"

/* By formula, from FORMULA_ADD to FORMULA_NOT_EQUAL. They have no params: a _scalar function makes
 * its number a rank-0 operand. Comparisons give f32, also of i64 or f64 operands. */
extern const operation iso_binary_ops[FORMULA_NOT_EQUAL + 1];

static inline bool is_binary(const operation *op) {
    return op && op->compute == iso_binary_ops[0].compute;
}
static inline formula formula_of(const operation *op) { return (formula)(op - iso_binary_ops); }

/* Operands: mask, yes, no. */
extern const operation iso_select_op;

#endif
