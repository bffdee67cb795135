/* Small arithmetic on sizes. */
#ifndef ISO_RUNTIME_INTEGERS_H
#define ISO_RUNTIME_INTEGERS_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t larger(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
static inline ptrdiff_t divide_up(ptrdiff_t a, ptrdiff_t b) { return a / b + (a % b != 0); }
static inline ptrdiff_t round_up(ptrdiff_t a, ptrdiff_t b) { return divide_up(a, b) * b; }
static inline int64_t clamp_integer(int64_t value, int64_t low, int64_t high) {
    return value > high ? high : value < low ? low : value;
}

/* Where part `index` begins when `total` is cut into `parts` that differ by at most one. */
static inline ptrdiff_t part_start(ptrdiff_t total, ptrdiff_t parts, ptrdiff_t index) {
    return total / parts * index + smaller(index, total % parts);
}

/* These stick at PTRDIFF_MAX, a size that every allocation refuses. */
static inline ptrdiff_t saturating_add(ptrdiff_t a, ptrdiff_t b) {
    return a > PTRDIFF_MAX - b ? PTRDIFF_MAX : a + b;
}
static inline ptrdiff_t saturating_mul(ptrdiff_t a, ptrdiff_t b) {
    return b != 0 && a > PTRDIFF_MAX / b ? PTRDIFF_MAX : a * b;
}
static inline ptrdiff_t float_bytes(ptrdiff_t count) {
    return saturating_mul(count, sizeof(float));
}

#endif
