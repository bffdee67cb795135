/* Floats for tests: by their bits, awkward ones, seeded ones, and the distance between two. */
#ifndef ISO_TESTS_SIMD_FLOATS_H
#define ISO_TESTS_SIMD_FLOATS_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static const float AWKWARD[] = {
    0.0f,       -0.0f,       1.0f,     -1.0f,     0.5f,    -0.5f,       1.5f,         -2.5f,
    2.0f,       -2.0f,       3.0f,     -3.0f,     7.25f,   0.49999997f, 88.5f,        -100.0f,
    8388609.0f, -8388609.0f, 3e9f,     -3e9f,     FLT_MIN, -FLT_MIN,    FLT_TRUE_MIN, -FLT_TRUE_MIN,
    FLT_MAX,    -FLT_MAX,    INFINITY, -INFINITY, NAN,     -NAN};
enum { AWKWARD_COUNT = sizeof AWKWARD / sizeof *AWKWARD };

static inline float float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline bool same_float(float a, float b) {
    return bits_of(a) == bits_of(b) || (isnan(a) && isnan(b));
}

/* The top half of a linear congruential generator with the constants of Knuth's MMIX. */
static inline uint32_t random_bits(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

static inline int random_below(uint64_t *state, int limit) {
    return (int)(random_bits(state) % (uint32_t)limit);
}

static inline float random_between(uint64_t *state, double low, double high) {
    return (float)(low + (high - low) * random_bits(state) * 0x1p-32);
}

/* Whatever lies past the largest float counts as the next power of two. */
static inline double saturated(double x) {
    x = x > 0x1p128 ? 0x1p128 : x;
    return x < -0x1p128 ? -0x1p128 : x;
}

/* The error in units of the spacing of floats at `expected`; infinite if just one is NaN. */
static inline double ulps_between(float actual, double expected) {
    double target = saturated(expected);
    double size = fabs(target) > FLT_MIN ? fabs(target) : FLT_MIN;
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = (2 * 1023 + 23 - (bits >> 52)) << 52;
    double inverse_spacing;
    memcpy(&inverse_spacing, &bits, sizeof bits);
    double error = fabs(saturated(actual) - target) * inverse_spacing;
    double if_nan = isnan(expected) ? 0.0 : INFINITY, if_number = error >= 0 ? error : INFINITY;
    return isnan(saturated(actual)) ? if_nan : if_number;
}

#endif
