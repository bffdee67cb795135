/* Moving blocks of floats. */
#ifndef ISO_SIMD_KERNELS_MOVE_H
#define ISO_SIMD_KERNELS_MOVE_H

#include <stddef.h>

typedef struct move_kernels {
    /* to[r * to_row + c] = from[r * from_row + c * from_column], on vectors when either of the
     * source's strides is 1, or from_column is 2. */
    void (*copy_block)(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row,
                       ptrdiff_t from_column, ptrdiff_t rows, ptrdiff_t columns);
    /* to[(t * channels + c) * width + o] = from[(o * channels + c) * taps + t], where `width` is
     * the outputs padded with zeros to whole vectors. */
    void (*pack_taps)(float *to, const float *from, ptrdiff_t outputs, ptrdiff_t channels,
                      ptrdiff_t taps);
} move_kernels;

#endif
