/* Combining two operands element by element, in any type but f32. They broadcast. */
#ifndef ISO_OPS_ELEMENTWISE_TYPED_H
#define ISO_OPS_ELEMENTWISE_TYPED_H

#include "kernels/element.h"
#include "ops/elementwise/scalar.h"

static inline bool is_comparison(formula f) { return f >= FORMULA_LESS && f <= FORMULA_NOT_EQUAL; }

typedef struct typed_params {
    scalar_function *function; /* if set, it stands in for the formula */
    formula formula;
    iso_dtype type; /* that holds the values of both operands, however they are stored */
} typed_params;

extern const operation iso_typed_op;

/* For a computation: fills the call's result from its first two operands. */
iso_problem *iso_compute_typed(const call *c, typed_params p);

/* The result has the type, in which it wraps. A comparison gives bools. */
iso_tensor *iso_combine_typed(formula f, iso_dtype type, iso_tensor *a, iso_tensor *b);
/* Both operands are floats or both integers. The result has the first's type. */
iso_tensor *iso_combine_scalars(iso_tensor *a, iso_tensor *b, scalar_function *function);

#endif
