#include "probe.h"

#include "math/functions.h"

static vec evaluate(lane_operation operation, vec a, vec b, vec c) {
    switch (operation) {
#define X(name, vector, plain)                                                                     \
    case LANE_##name: return vector;
        LANE_OPERATIONS(X)
#undef X
    default: return a;
    }
}

static void apply(lane_operation operation, float *to, const float *a, const float *b,
                  const float *c) {
    vec_store(to, evaluate(operation, vec_load(a), vec_load(b), vec_load(c)));
}

static void power(float *to, const float *x, const float *y) {
    vec_store(to, vec_pow(vec_load(x), vec_load(y)));
}

static void splat(float *to, const float *from) { vec_store(to, vec_load_splat(from)); }

static bool any_negative(const float *from) {
    return vec_mask_any(vec_less(vec_load(from), vec_zero()));
}

static void load_first(float *to, const float *from, ptrdiff_t n) {
    vec_prefetch(from + n);
    vec_store(to, vec_load_first(from, n));
}

static void load_evens(float *to, const float *from) { vec_store(to, vec_load_evens(from)); }

static void store_first(float *to, const float *from, ptrdiff_t n) {
    vec_store_first(to, vec_load(from), n);
}

static void transpose(float *square) {
    vec rows[LANES];
    for (ptrdiff_t i = 0; i < LANES; i++) rows[i] = vec_load(square + i * LANES);
    vec_transpose(rows);
    for (ptrdiff_t i = 0; i < LANES; i++) vec_store(square + i * LANES, rows[i]);
}

static void triples(float *to, const float *from) {
    vec_store_triples(to, vec_load(from), vec_load(from + LANES), vec_load(from + LANES + LANES));
}

extern const kernel_set KERNEL_TABLE(set);

const probe KERNEL_TABLE(probe) = {&KERNEL_TABLE(set), apply,      power,      splat,
                                   any_negative,       load_first, load_evens, store_first,
                                   transpose,          triples};
