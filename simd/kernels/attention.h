/* The parts of attention that are not the matrix kernel's, and the rotary embedding. */
#ifndef ISO_SIMD_KERNELS_ATTENTION_H
#define ISO_SIMD_KERNELS_ATTENTION_H

#include "kernels/element.h"

/* One element of each of some pairs, and the angle that it turns by. All are adjacent floats. */
typedef struct pair_half {
    float *to;
    const float *from, *cosines, *sines;
} pair_half;

typedef struct attention_kernels {
    /* For many queries, with lanes across them. Packs exp(score - its column's maximum) into
     * panels, and sums each column. A column of -inf gives zeros. `width` is whole vectors. If it
     * is one panel's at most, `panels` may be `scores`. */
    void (*exponentiate)(float *panels, const float *scores, ptrdiff_t rows, ptrdiff_t width,
                         float *sums);

    /* For a few rows: the matrix kernel's chains, on `count` keys or values that are read where
     * they lie. Every grid has adjacent columns. `depth` and `width` are whole vectors. */

    /* scores[r][n] = queries[r] . keys[n]. It writes whole vectors. */
    void (*score)(grid scores, grid queries, grid keys, ptrdiff_t rows, ptrdiff_t count,
                  ptrdiff_t depth);
    /* results[r] += weights[r][n] * values[n], for each n in turn. */
    void (*weigh)(grid results, grid weights, grid values, ptrdiff_t rows, ptrdiff_t count,
                  ptrdiff_t width);

    /* a cos - b sin and b cos + a sin, with three roundings in either arithmetic. */
    void (*rotate)(pair_half a, pair_half b, ptrdiff_t pairs);
} attention_kernels;

#endif
