/* The error function and GELU. Each one's tail is 2 to the power of a polynomial, which
 * takes no division. */
#ifndef ISO_SIMD_MATH_ERF_H
#define ISO_SIMD_MATH_ERF_H

#include "parts.h"

/* 2^(a b + shift), where *rounder is ROUNDER + shift. It is 0 if the exponent rounds to -127. */
static ALWAYS_INLINE vec exp2_of_product(vec a, vec b, const float *rounder) {
    vec offset = vec_constant(rounder);
    vec rounded = vec_madd(a, b, offset);
    vec f = vec_madd(a, b, vec_sub(offset, rounded));
    vec fraction = vec_madd(POLYNOMIAL(f, EXP2_TERMS), f, vec_constant(&ONE));
    return vec_mul(fraction, power_of_two(rounded));
}

/* Within 4 ULP. */
static ALWAYS_INLINE vec vec_erf(vec x) {
    static const float saturated = 4.0f;
    vec one = vec_constant(&ONE);
    vec size = vec_at_most(vec_abs(x), vec_constant(&saturated));
    vec centre = vec_madd(size, POLYNOMIAL(vec_mul(size, size), ERF_TERMS), size);
    vec tail = vec_sub(one, exp2_of_product(size, POLYNOMIAL(size, ERFC_TERMS), &ROUNDER));
    return vec_or(vec_select(vec_less(size, one), centre, tail), sign_of(x));
}

/* gelu(x) = max(x, 0) - |x| tail(|x|). The normal distribution's tail is 2^(below * slope - 1). */
typedef struct gelu_parts {
    vec below, slope;
} gelu_parts;

static ALWAYS_INLINE gelu_parts split_gelu(vec x) {
    vec below = vec_at_least(minus_abs(x), vec_constant(&GELU_END));
    return (gelu_parts){below, POLYNOMIAL(below, GELU_TERMS)};
}

static ALWAYS_INLINE vec join_gelu(vec x, gelu_parts g) {
    static const float halving_rounder = 0x1.8p23f + 126;
    vec tail = exp2_of_product(g.below, g.slope, &halving_rounder);
    /* Taking the lower of the two keeps inf, and turns -inf into NaN as PyTorch's formula does. */
    return vec_madd(vec_at_most(x, g.below), tail, vec_at_least(x, vec_constant(&SIGN_BIT)));
}

/* Within 4 ULP from -1 up; below that, where PyTorch's formula cancels, within 1e-7. */
static ALWAYS_INLINE vec vec_gelu(vec x) { return join_gelu(x, split_gelu(x)); }

#endif
