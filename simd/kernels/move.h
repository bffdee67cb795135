/* Moving blocks of floats. */
#ifndef ISO_SIMD_KERNELS_MOVE_H
#define ISO_SIMD_KERNELS_MOVE_H

#include <stddef.h>

typedef struct move_kernels {
    /* to[r * to_row + c] = from[r * from_row + c * from_column], on vectors when either of the
     * source's strides is 1. */
    void (*copy_block)(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row,
                       ptrdiff_t from_column, ptrdiff_t rows, ptrdiff_t columns);
} move_kernels;

#endif
