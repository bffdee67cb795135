/* Sine and cosine. */
#ifndef ISO_SIMD_MATH_SINE_H
#define ISO_SIMD_MATH_SINE_H

#include <math.h>

#include "parts.h"

/* From -1 to 1, and exact. */
static ALWAYS_INLINE double modulo_two(double x) { return x - 2.0 * rint(0.5 * x); }

/* sin(x + pi phase). x / pi is summed from exact products, each without its whole turns, so the
 * largest float is reduced as well as a small one. That takes double precision, in a loop without
 * branches that compilers vectorise. */
static ALWAYS_INLINE vec shifted_sine(vec x, double phase) {
    float lanes[LANES];
    vec_store(lanes, x);
    for (int i = 0; i < LANES; i++) {
        double half_turns = 0.0, f = phase;
        UNROLLED
        for (int piece = 0; piece < TERM_COUNT(INVERSE_PI_PIECES); piece++) {
            f += modulo_two(lanes[i] * INVERSE_PI_PIECES[piece]);
            double whole = rint(f);
            half_turns += whole;
            f -= whole;
        }
        double sign = 1.0 - 2.0 * fabs(modulo_two(half_turns));
        lanes[i] = (float)(sign * f * WIDE_POLYNOMIAL(f * f, WIDE_SINE_TERMS));
    }
    return vec_load(lanes);
}

/* Both within 1 ULP. */
static ALWAYS_INLINE vec vec_sin(vec x) {
    return vec_select(vec_equal(x, vec_zero()), x, shifted_sine(x, 0.0));
}

static ALWAYS_INLINE vec vec_cos(vec x) { return shifted_sine(x, 0.5); }

#endif
