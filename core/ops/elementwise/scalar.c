#include "ops/elementwise/scalar.h"

/* Older processors divide 32 bits several times as fast as 64. */
static bool are_short(scalar x, scalar y) {
    return x.integer == (int32_t)x.integer && y.integer == (int32_t)y.integer;
}

const char *iso_integer_quotient(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1    ? (int64_t)(0 - (uint64_t)x->integer)
                 : are_short(*x, y) ? (int32_t)x->integer / (int32_t)y.integer
                                    : x->integer / y.integer;
    return NULL;
}

const char *iso_truncated_remainder(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1    ? 0
                 : are_short(*x, y) ? (int32_t)x->integer % (int32_t)y.integer
                                    : x->integer % y.integer;
    return NULL;
}

const char *iso_floored_remainder(scalar *x, scalar y) {
    const char *fault = iso_truncated_remainder(x, y);
    if (!fault && x->integer && (x->integer < 0) != (y.integer < 0)) x->integer += y.integer;
    return fault;
}

const char *iso_real_remainder(scalar *x, scalar y) {
    x->real = fmod(x->real, y.real);
    return NULL;
}

const char *iso_integer_power(scalar *x, scalar y) {
    if (y.integer < 0 && x->integer == 0) return "integer division by zero";
    /* A negative power truncates to 0, unless the base is 1 or -1. */
    uint64_t result = y.integer >= 0 || x->integer == 1 || x->integer == -1;
    uint64_t base = (uint64_t)x->integer;
    for (uint64_t bits = (uint64_t)y.integer; bits; bits >>= 1, base *= base)
        if (bits & 1) result *= base;
    x->integer = (int64_t)result;
    return NULL;
}

/* Each bit of the exponent stands for a factor: x squared so many times, or rooted so many. */
static double real_power(double x, double y) {
    if (isnan(y)) return x == 1 ? 1 : y;
    /* From 2^63 on, every power is 0, 1 or infinite. */
    const double magnitude = fabs(y) < 0x1p63 ? fabs(y) : 0x1p63;
    double fraction = magnitude - floor(magnitude), result = 1;
    if (fraction > 0 && (x == 0 || isinf(x))) x = fabs(x);
    double factor = x;
    for (uint64_t bits = (uint64_t)magnitude; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    for (factor = x; fraction > 0;) {
        factor = sqrt(factor);
        fraction *= 2;
        if (fraction >= 1) result *= factor, fraction -= 1;
    }
    return y < 0 ? 1 / result : result;
}

const char *iso_real_power(scalar *x, scalar y) {
    x->real = real_power(x->real, y.real);
    return NULL;
}

#define SCALAR_FUNCTION(name, member, result)                                                      \
    static const char *name(scalar *x, scalar y) {                                                 \
        x->member = (result);                                                                      \
        return NULL;                                                                               \
    }

SCALAR_FUNCTION(add_reals, real, x->real + y.real)
SCALAR_FUNCTION(multiply_reals, real, (x->real) * y.real)
SCALAR_FUNCTION(keep_larger_real, real, larger_real(x->real, y.real))
SCALAR_FUNCTION(keep_smaller_real, real, smaller_real(x->real, y.real))
SCALAR_FUNCTION(add_integers, integer, (int64_t)((uint64_t)x->integer + (uint64_t)y.integer))
SCALAR_FUNCTION(multiply_integers, integer, (int64_t)((uint64_t)x->integer * (uint64_t)y.integer))
SCALAR_FUNCTION(keep_larger_integer, integer, y.integer > x->integer ? y.integer : x->integer)
SCALAR_FUNCTION(keep_smaller_integer, integer, y.integer < x->integer ? y.integer : x->integer)

scalar_function *iso_scalar_function(scalar_operation which, iso_dtype dtype) {
    static scalar_function *const functions[][2] = {{add_reals, add_integers},
                                                    {multiply_reals, multiply_integers},
                                                    {keep_larger_real, keep_larger_integer},
                                                    {keep_smaller_real, keep_smaller_integer}};
    return functions[which][!is_float_type(dtype)];
}

#define ACCUMULATE(type, member, next)                                                             \
    do {                                                                                           \
        type sum = (type)total.member;                                                             \
        for (ptrdiff_t at = 0; length--; at += row.stride) {                                       \
            const type x = ((const type *)row.data)[at];                                           \
            sum = (next);                                                                          \
            if (totals) ((type *)totals)[at] = sum;                                                \
        }                                                                                          \
        return (scalar){.member = sum};                                                            \
    } while (0)

scalar iso_accumulate_row(scalar_operation which, scalar total, element_row row, ptrdiff_t length,
                          void *totals) {
    const bool adds = which == SCALAR_ADD, grows = which == SCALAR_MAX;
    if (row.dtype == ISO_F32) ACCUMULATE(float, real, adds ? sum + x : sum *x);
    if (which <= SCALAR_MUL && row.dtype == ISO_F64)
        ACCUMULATE(double, real, adds ? sum + x : sum *x);
    if (which <= SCALAR_MUL) ACCUMULATE(uint64_t, integer, adds ? sum + x : sum *x);
    if (row.dtype == ISO_F64)
        ACCUMULATE(double, real, grows ? larger_real(sum, x) : smaller_real(sum, x));
    ACCUMULATE(int64_t, integer, grows ? (x > sum ? x : sum) : (x < sum ? x : sum));
}
