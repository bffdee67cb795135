/* Convolving each channel with a kernel of its own. */
#ifndef ISO_SIMD_KERNELS_DEPTHWISE_H
#define ISO_SIMD_KERNELS_DEPTHWISE_H

#include "kernels/product.h"

/* One line of output pixels, from channels-last input that holds its padding. */
typedef struct depthwise_line {
    const float *in;
    const ptrdiff_t *line_offsets; /* from `in` to the first window's first pixel, per kernel row */
    ptrdiff_t window_spacing, tap_spacing; /* across: between adjacent outputs' windows, and taps */
    ptrdiff_t kernel[2];
    const float *weights; /* a row of channels per tap, padded to whole vectors */
    ptrdiff_t weights_stride;
    ptrdiff_t channels, pixels;
    float *out;
    ptrdiff_t out_stride;
    epilogue finish;
} depthwise_line;

typedef struct depthwise_kernels {
    void (*convolve)(const depthwise_line *line);
} depthwise_kernels;

#endif
