/* The documented meaning of what the hardware leaves open. */
#ifndef ISO_TESTS_PROPERTIES_NAIVE_H
#define ISO_TESTS_PROPERTIES_NAIVE_H

#include <math.h>

static inline float larger(float a, float b) {
    if (isnan(a) || isnan(b)) return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

static inline float smaller(float a, float b) { return -larger(-a, -b); }

#endif
