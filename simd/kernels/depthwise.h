/* Convolving each channel with a kernel of its own. */
#ifndef ISO_SIMD_KERNELS_DEPTHWISE_H
#define ISO_SIMD_KERNELS_DEPTHWISE_H

#include "kernels/product.h"

/* One line of output pixels, from channels-last input that holds its padding. */
typedef struct depthwise_line {
    const float *in;                   /* the first window's first pixel */
    ptrdiff_t window_step;             /* between the windows of adjacent outputs */
    ptrdiff_t tap_steps[2], kernel[2]; /* down, then across */
    const float *weights;              /* a row of channels per tap, padded to whole vectors */
    ptrdiff_t channels, pixels;
    float *out;
    ptrdiff_t out_stride;
    epilogue finish;
} depthwise_line;

typedef struct depthwise_kernels {
    void (*convolve)(const depthwise_line *line);
} depthwise_kernels;

#endif
