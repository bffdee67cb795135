/* Winograd's F(4 x 4, 3 x 3) in integers, which is exact.
 *
 * Its transforms are scaled to whole numbers. Centred bytes then grow at most 100 times and weights
 * 49 times, so both fit 16 bits. What comes out is 576 times the true sum, modulo 2^32. As 576 is
 * 64 * 9, and 9 has an inverse modulo 2^32, that fixes any sum that is within 2^25 of zero. */
#ifndef ISO_SIMD_KERNELS_INTEGER_WINOGRAD_H
#define ISO_SIMD_KERNELS_INTEGER_WINOGRAD_H

#include <stddef.h>
#include <stdint.h>

enum { INTEGER_PATCH = 6, INTEGER_TILE = 4, LARGEST_WINOGRAD_SUM = (1 << 25) - 1 };

/* A transformed patch has 36 points, row after row. Strides count elements. */
typedef struct integer_winograd_kernels {
    /* One patch. The channels are read and written up to the end of a vector. */
    void (*transform_input)(int16_t *to, ptrdiff_t point_stride, const int16_t *from,
                            ptrdiff_t line_stride, ptrdiff_t channels);
    /* One row of points, from `count` adjacent weights of each of the nine taps. */
    void (*transform_weights)(int16_t *to, ptrdiff_t point_stride, const int8_t *from,
                              ptrdiff_t tap_stride, ptrdiff_t count, int row);
    /* One patch of one panel, whose points are adjacent, as the tile's pixels are on each line. */
    void (*transform_output)(int32_t *to, ptrdiff_t line_stride, const int32_t *from);
} integer_winograd_kernels;

#endif
