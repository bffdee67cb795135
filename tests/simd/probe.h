/* A probe lets plain C call one set's inline vector functions. probe.c is compiled once per set. */
#ifndef ISO_TESTS_SIMD_PROBE_H
#define ISO_TESTS_SIMD_PROBE_H

#include <stddef.h>

#include "kernel_set.h"

enum { MOST_LANES = 16 };

/* A name, the vector expression in a, b and c, and what each lane must equal in plain C. */
#define LANE_OPERATIONS(X)                                                                         \
    X(zero, vec_zero(), 0.0f)                                                                      \
    X(add, vec_add(a, b), a + b)                                                                   \
    X(sub, vec_sub(a, b), a - b)                                                                   \
    X(mul, vec_mul(a, b), (a * b))                                                                 \
    X(div, vec_div(a, b), a / b)                                                                   \
    X(sqrt, vec_sqrt(a), sqrtf(a))                                                                 \
    X(neg, vec_neg(a), -a)                                                                         \
    X(abs, vec_abs(a), fabsf(a))                                                                   \
    X(floor, vec_floor(a), floorf(a))                                                              \
    X(ceil, vec_ceil(a), ceilf(a))                                                                 \
    X(round, vec_round(a), nearbyintf(a))                                                          \
    X(madd, vec_madd(a, b, c), fused ? fmaf(a, b, c) : a *b + c)                                   \
    X(at_least, vec_at_least(a, b), a < b ? b : a)                                                 \
    X(at_most, vec_at_most(a, b), b < a ? b : a)                                                   \
    X(max, vec_max(a, b), larger(a, b))                                                            \
    X(min, vec_min(a, b), smaller(a, b))                                                           \
    X(less, vec_select(vec_less(a, b), c, a), a < b ? c : a)                                       \
    X(less_equal, vec_select(vec_less_equal(a, b), c, a), a <= b ? c : a)                          \
    X(equal, vec_select(vec_equal(a, b), c, a), a == b ? c : a)                                    \
    X(not_equal, vec_select(vec_not_equal(a, b), c, a), a != b ? c : a)                            \
    X(mask_or, vec_select(vec_mask_or(vec_less(a, b), vec_is_nan(c)), a, b),                       \
      a < b || isnan(c) ? a : b)                                                                   \
    X(and, vec_and(a, b), float_of(bits_of(a) & bits_of(b)))                                       \
    X(or, vec_or(a, b), float_of(bits_of(a) | bits_of(b)))                                         \
    X(xor, vec_xor(a, b), float_of(bits_of(a) ^ bits_of(b)))                                       \
    X(bits_add, vec_from_bits(bits_add(vec_to_bits(a), vec_to_bits(b))),                           \
      float_of(bits_of(a) + bits_of(b)))                                                           \
    X(bits_sub, vec_from_bits(bits_sub(vec_to_bits(a), bits_splat(0x80000001u))),                  \
      float_of(bits_of(a) - 0x80000001u))                                                          \
    X(shift_left, vec_from_bits(bits_shift_left(vec_to_bits(a), 5)), float_of(bits_of(a) << 5))    \
    X(shift_right, vec_from_integers(bits_shift_right(vec_to_bits(a), 3)),                         \
      (float)floor((int32_t)bits_of(a) / 8.0))

#define X(name, vector, plain) LANE_##name,
typedef enum lane_operation { LANE_OPERATIONS(X) LANE_OPERATION_COUNT } lane_operation;
#undef X

/* Each function reads and writes one vector. */
typedef struct probe {
    const kernel_set *set;
    void (*apply)(lane_operation operation, float *to, const float *a, const float *b,
                  const float *c);
    void (*pow)(float *to, const float *x, const float *y);
    void (*splat)(float *to, const float *from);
    bool (*any_negative)(const float *from);
    void (*load_first)(float *to, const float *from, ptrdiff_t n);
    void (*load_evens)(float *to, const float *from);
    void (*store_first)(float *to, const float *from, ptrdiff_t n);
    void (*transpose)(float *square);
    void (*triples)(float *to, const float *from);
} probe;

/* Walks the probes of the sets that this CPU can run, fastest first. NULL starts and ends. */
const probe *next_probe(const probe *previous);

#endif
