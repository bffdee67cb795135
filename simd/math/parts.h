/* What the math functions are built from: polynomials and powers of two. */
#ifndef ISO_SIMD_MATH_PARTS_H
#define ISO_SIMD_MATH_PARTS_H

#include "coefficients.h"
#include "vector.h"

#define RARELY(condition) __builtin_expect(condition, 0)

#define TERM_COUNT(terms) ((int)(sizeof(terms) / sizeof *(terms)))
#define POLYNOMIAL(x, terms) polynomial(x, terms, TERM_COUNT(terms))
#define WIDE_POLYNOMIAL(x, terms) wide_polynomial(x, terms, TERM_COUNT(terms))

static const float ONE = 1.0f;
static const float SIGN_BIT = -0.0f;

/* Adding this to a small float rounds it to a whole n, and leaves n + 127 in the lowest bits. */
static const float ROUNDER = 0x1.8p23f + 127;

static ALWAYS_INLINE vec polynomial(vec x, const float *terms, int count) {
    vec sum = vec_constant(&terms[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--) sum = vec_madd(sum, x, vec_constant(&terms[i]));
    return sum;
}

static ALWAYS_INLINE double wide_polynomial(double x, const double *terms, int count) {
    double sum = terms[count - 1];
    UNROLLED
    for (int i = count - 2; i >= 0; i--) sum = sum * x + terms[i];
    return sum;
}

static ALWAYS_INLINE vec sign_of(vec x) { return vec_and(x, vec_constant(&SIGN_BIT)); }
static ALWAYS_INLINE vec negated(vec x) { return vec_xor(x, vec_constant(&SIGN_BIT)); }
static ALWAYS_INLINE vec minus_abs(vec x) { return vec_or(x, vec_constant(&SIGN_BIT)); }

/* 2^n from n + ROUNDER, for n from -126 to 127. For -127 it is 0. */
static ALWAYS_INLINE vec power_of_two(vec rounded) {
    return vec_from_bits(bits_shift_left(vec_to_bits(rounded), 23));
}

/* x 2^n for a whole n up to 250 in size. With x near 1 only the second product can round. */
static ALWAYS_INLINE vec times_power_of_two(vec x, vec n) {
    vec rounder = vec_constant(&ROUNDER);
    vec half = vec_madd(n, vec_splat(0.5f), rounder);
    vec rest = vec_add(vec_sub(n, vec_sub(half, rounder)), rounder);
    return vec_mul(vec_mul(x, power_of_two(half)), power_of_two(rest));
}

/* ln(2) as a sum whose first part is so short that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

#endif
