/* x to the power y. */
#ifndef ISO_SIMD_MATH_POW_H
#define ISO_SIMD_MATH_POW_H

#include "log.h"

/* 2^(y log2(x)) for a finite x above zero. The power magnifies the logarithm's error a hundredfold,
 * so the middle runs in double precision, in a loop without branches that compilers vectorise. */
static ALWAYS_INLINE vec positive_pow(vec x, vec y) {
    log_parts parts = split_log(x);
    float exponents[LANES], mantissas[LANES], powers[LANES];
    vec_store(exponents, parts.exponent);
    vec_store(mantissas, parts.mantissa);
    /* From 2^32 on, the power of every float but 1 has overflowed or vanished. */
    vec_store(powers, vec_clamp(y, vec_splat(-0x1p32f), vec_splat(0x1p32f)));
    for (int i = 0; i < LANES; i++) {
        double s = (mantissas[i] - 1.0) / (mantissas[i] + 1.0);
        double exponent = powers[i] * (exponents[i] + s * WIDE_POLYNOMIAL(s * s, WIDE_LOG2_TERMS));
        double n = rint(exponent), f = exponent - n;
        exponents[i] = (float)n;
        mantissas[i] = (float)(1.0 + f * WIDE_POLYNOMIAL(f, WIDE_EXP2_TERMS));
    }
    vec n = vec_clamp(vec_load(exponents), vec_splat(-200.0f), vec_splat(200.0f));
    return times_power_of_two(vec_load(mantissas), n);
}

static ALWAYS_INLINE vec_mask has_fraction(vec x) { return vec_not_equal(vec_floor(x), x); }

/* Within 1 ULP, and exact where the answer is a float. Special cases are those of C's pow. */
static ALWAYS_INLINE vec vec_pow(vec x, vec y) {
    vec zero = vec_zero(), one = vec_splat(1.0f), infinity = vec_splat(INFINITY);
    vec size = vec_abs(x);
    vec_mask extreme = vec_mask_or(vec_equal(size, zero), vec_equal(size, infinity));
    vec limit = vec_select(vec_less(y, zero), vec_div(one, size), size);
    vec result = vec_select(extreme, limit, positive_pow(size, y));

    vec odd_sign = vec_select(has_fraction(vec_mul(y, vec_splat(0.5f))), sign_of(x), zero);
    vec of_root = vec_select(vec_mask_or(extreme, vec_less(zero, x)), result, vec_splat(NAN));
    result = vec_select(has_fraction(y), of_root, vec_or(result, odd_sign));

    result = vec_select(vec_mask_or(vec_is_nan(x), vec_is_nan(y)), vec_splat(NAN), result);
    return vec_select(vec_mask_or(vec_equal(x, one), vec_equal(y, zero)), one, result);
}

#endif
