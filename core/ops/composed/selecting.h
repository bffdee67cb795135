/* Choosing elements by position, by index or by a mask. */
#ifndef ISO_OPS_COMPOSED_SELECTING_H
#define ISO_OPS_COMPOSED_SELECTING_H

#include <isotensor/base.h>

/* iso_triu or iso_tril. `zero` is an i64 of rank 0. If it is a constant of a trace, so is the mask
 * that is made from it. */
iso_tensor *iso_keep_triangle(iso_tensor *t, int64_t diagonal, bool is_upper, iso_tensor *zero);

/* Positions are compared faster as f32, which holds them exactly up to 2^24. */
static inline iso_dtype type_for_comparing(int64_t largest) {
    return largest <= 1 << 24 ? ISO_F32 : ISO_I64;
}

#endif
