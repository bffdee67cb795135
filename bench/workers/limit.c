/* The processor's limit, on the widest vectors of the target. It shares no code with isotensor. */
#include "limit.h"

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

enum { STEPS = 1 << 19 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static vector multiply_add(vector a, vector b, vector c) {
#ifdef __wasm_relaxed_simd__
    return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
    return a * b + c; /* fused natively, by -ffp-contract=fast */
#endif
}

float count_multiply_adds(void) {
    /* The compiler must not know these, or it would merge the chains and drop the products. */
    static volatile float zero = 0, one = 1;
    const vector factor = (vector){0} + one, step = (vector){0} + one;
    vector chains[CHAINS];
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) chains[i] = (vector){0} + zero;
    for (int done = 0; done < STEPS; done++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) chains[i] = multiply_add(chains[i], factor, step);
    }
    vector total = {0};
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) total += chains[i];
    float count = 0;
    for (int lane = 0; lane < LANES; lane++) count += total[lane];
    return count;
}
