/* fmaf, for C libraries whose own cannot be trusted: MinGW's rounds twice. */
#ifndef ISO_SIMD_VECTOR_SCALAR_FMA_H
#define ISO_SIMD_VECTOR_SCALAR_FMA_H

#include <stdint.h>

/* The product is exact in a double. If the sum is not, it becomes the neighbour of the true sum
 * whose last bit is 1. That is never halfway between two floats, so it rounds as the true sum does.
 * Inlined into every unrolled kernel, this would be very slow to compile. */
__attribute__((noinline, unused)) static float fma_through_double(float a, float b, float c) {
    const double product = (double)a * b;
    union {
        double value;
        uint64_t bits;
    } sum = {product + c};
    const double added = sum.value - product;
    const double lost = (product - (sum.value - added)) + (c - added); /* NaN at an infinity */
    if (lost < 0 || lost > 0) {
        const int is_too_large = (lost < 0) != (sum.value < 0);
        sum.bits = (sum.bits - (uint64_t)is_too_large) | 1;
    }
    return (float)sum.value;
}

#endif
