/* Functions of two elements, for what no kernel computes. */
#ifndef ISO_OPS_ELEMENTWISE_SCALAR_H
#define ISO_OPS_ELEMENTWISE_SCALAR_H

#include "ops/operation.h"

#include <math.h>

/* As the f32 kernels have it: a NaN wins, and -0 is less than +0. */
static inline double larger_real(double x, double y) {
    return y > x || isnan(y) || (y == x && signbit(x)) ? y : x;
}
static inline double smaller_real(double x, double y) { return -larger_real(-x, -y); }

/* Combines y into *x. Gives NULL, or why it cannot. */
typedef const char *scalar_function(scalar *x, scalar y);

/* Integer division truncates. All but the real remainder fail on a division by zero. */
scalar_function iso_integer_quotient, iso_integer_power, iso_real_remainder;
/* C's pow, from products and square roots alone, so that it has the same bits everywhere. */
scalar_function iso_real_power;
/* The first has the sign of the dividend, and the second that of the divisor. */
scalar_function iso_truncated_remainder, iso_floored_remainder;

typedef enum scalar_operation { SCALAR_ADD, SCALAR_MUL, SCALAR_MAX, SCALAR_MIN } scalar_operation;

/* Integers wrap. A result that is stored as f32 has the bits that f32 arithmetic gives. */
scalar_function *iso_scalar_function(scalar_operation which, iso_dtype dtype);

/* Combines `length` elements into the total, one after another. They are f32, i64 or f64, and f32
 * only adds and multiplies. `totals` is NULL, or gets each new total at the row's stride. */
scalar iso_accumulate_row(scalar_operation which, scalar total, element_row row, ptrdiff_t length,
                          void *totals);

#endif
