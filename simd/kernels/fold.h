/* Reducing lines of floats to one number each. */
#ifndef ISO_SIMD_KERNELS_FOLD_H
#define ISO_SIMD_KERNELS_FOLD_H

#include <stddef.h>

/* A sum starts at +0 and adds its elements in order. Beyond SUM_BLOCK elements it does so in blocks
 * of that many, and sums the blocks' sums by the same rule. */
enum { SUM_BLOCK = 1024 };

typedef enum fold_kind {
    FOLD_SUM,
    FOLD_SQUARES, /* the sum of the rounded squares */
    FOLD_MAX,
    FOLD_MIN,
    FOLD_PEAK /* a quicker maximum, which skips NaN and may give either zero */
} fold_kind;

/* Element i of line n is data[n * stride + i * step]. Where `run` is set, which takes a stride of
 * 1, a line is a window: after each `run` elements it goes on `run_step` below the last run. */
typedef struct lines {
    const float *data;
    ptrdiff_t count, stride;
    ptrdiff_t length, step;
    ptrdiff_t run, run_step;
} lines;

typedef struct fold_kernels {
    /* to[n] is the fold of line n. Lanes divide the lines, so many at once are fastest. */
    void (*fold)(fold_kind kind, float *to, const lines *from);
    /* places[n] is the first place in line n of a NaN or of extremes[n], one of which must be
     * there. The lines are no windows, and no longer than a float can count. */
    void (*locate)(float *places, const float *extremes, const lines *in);
} fold_kernels;

#endif
