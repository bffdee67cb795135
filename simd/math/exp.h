/* e^x and the functions that are a step away from it. */
#ifndef ISO_SIMD_MATH_EXP_H
#define ISO_SIMD_MATH_EXP_H

#include "parts.h"

/* Between this and its negative, e^x is a normal float and one power of two can scale it. */
static const float EXP_LOWEST = -87.0f;

/* e^x = 2^n e^r, where `rounded` is n + ROUNDER. */
typedef struct exp_parts {
    vec rounded, r;
} exp_parts;

static ALWAYS_INLINE exp_parts split_exp(vec x) {
    static const float log2_e = 1.44269504f, minus_ln2[] = {-LN2_HIGH, -LN2_LOW};
    vec rounder = vec_constant(&ROUNDER);
    vec rounded = vec_madd(x, vec_constant(&log2_e), rounder), n = vec_sub(rounded, rounder);
    vec r = vec_madd(n, vec_constant(&minus_ln2[0]), x);
    return (exp_parts){rounded, vec_madd(n, vec_constant(&minus_ln2[1]), r)};
}

static ALWAYS_INLINE vec exp_fraction(exp_parts e) {
    vec one = vec_constant(&ONE);
    return vec_madd(vec_madd(POLYNOMIAL(e.r, EXP_TERMS), e.r, one), e.r, one);
}

/* factor * e^x for any x, through overflow and subnormal results. Lanes that vanish, as is usual in
 * a masked softmax, are multiplied by zero: an underflow takes x86 a hundred cycles. */
static ALWAYS_INLINE vec times_exp(vec factor, vec x) {
    vec low = vec_splat(-110.0f);
    exp_parts e = split_exp(vec_clamp(x, low, vec_splat(89.0f)));
    vec fraction = vec_select(vec_less(x, low), vec_zero(), exp_fraction(e));
    return times_power_of_two(vec_mul(factor, fraction), vec_sub(e.rounded, vec_splat(ROUNDER)));
}

/* e^x for |x| up to -EXP_LOWEST. */
static ALWAYS_INLINE vec join_exp(exp_parts e) {
    return vec_mul(exp_fraction(e), power_of_two(e.rounded));
}

static ALWAYS_INLINE vec_mask beyond_exp(vec x) {
    return vec_less(minus_abs(x), vec_constant(&EXP_LOWEST));
}

/* Within 2 ULP. */
static ALWAYS_INLINE vec vec_exp(vec x) {
    if (RARELY(vec_mask_any(beyond_exp(x)))) return times_exp(vec_splat(1.0f), x);
    return join_exp(split_exp(x));
}

/* e^x - 1 for x up to -EXP_LOWEST, but for the sign of a zero. */
static ALWAYS_INLINE vec bounded_expm1(vec x) {
    static const float saturated = -20.0f;
    exp_parts e = split_exp(vec_at_least(x, vec_constant(&saturated)));
    vec scale = power_of_two(e.rounded);
    vec excess = vec_madd(vec_mul(e.r, e.r), POLYNOMIAL(e.r, EXP_TERMS), e.r);
    return vec_madd(excess, scale, vec_sub(scale, vec_constant(&ONE)));
}

/* Within 4 ULP. */
static ALWAYS_INLINE vec vec_expm1(vec x) {
    vec_mask huge = vec_less(vec_splat(-EXP_LOWEST), x);
    vec y = vec_or(bounded_expm1(x), sign_of(x));
    if (RARELY(vec_mask_any(huge))) return vec_select(huge, times_exp(vec_splat(1.0f), x), y);
    return y;
}

/* Within 4 ULP. */
static ALWAYS_INLINE vec vec_tanh(vec x) {
    static const float two = 2.0f;
    vec below = minus_abs(x);
    vec e = bounded_expm1(vec_add(below, below));
    return vec_or(vec_abs(vec_div(e, vec_add(e, vec_constant(&two)))), sign_of(x));
}

/* factor / (1 + e^x) for |x| up to -EXP_LOWEST. */
static ALWAYS_INLINE vec over_one_plus_exp(vec factor, exp_parts e) {
    return vec_div(factor, vec_madd(exp_fraction(e), power_of_two(e.rounded), vec_constant(&ONE)));
}

/* factor / (1 + e^-x) for any x: where e^-x would overflow, it is factor e^x. */
static ALWAYS_INLINE vec times_sigmoid(vec factor, vec x) {
    vec lowest = vec_constant(&EXP_LOWEST);
    vec y = over_one_plus_exp(factor, split_exp(vec_at_least(negated(x), lowest)));
    vec_mask beyond = vec_less(x, lowest);
    return RARELY(vec_mask_any(beyond)) ? vec_select(beyond, times_exp(factor, x), y) : y;
}

/* Both within 4 ULP. As in PyTorch, silu(-inf) is NaN. */
static ALWAYS_INLINE vec vec_sigmoid(vec x) { return times_sigmoid(vec_constant(&ONE), x); }
static ALWAYS_INLINE vec vec_silu(vec x) { return times_sigmoid(x, x); }

/* x (1 + tanh(u)) / 2 = x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3). Within 4 ULP from
 * -1 up; below that, where PyTorch's formula cancels, within 1e-7. */
static ALWAYS_INLINE vec vec_gelu_tanh(vec x) {
    static const float terms[] = {0.595769122f, 0.0713548163f};
    return times_sigmoid(x, vec_madd(x, POLYNOMIAL(vec_mul(x, x), terms), x));
}

#endif
