/* The integer product with a matrix of codes. The left rows are quantized in the same blocks. */
#ifndef ISO_SIMD_KERNELS_BLOCKS_H
#define ISO_SIMD_KERNELS_BLOCKS_H

#include "kernels/product.h"

/* A block is a power of two in this range. Its sums are then below 2^24, and exact as floats. */
enum { SHORTEST_INTEGER_BLOCK = 16, LONGEST_INTEGER_BLOCK = 256 };

/* One block of a left row. */
typedef struct left_block {
    float scale, minus_sum; /* of its integers */
    uint32_t words[];       /* in the order and width in which the back end multiplies them */
} left_block;

/* Room for any back end's. */
static inline ptrdiff_t left_block_bytes(ptrdiff_t block) {
    return (ptrdiff_t)sizeof(left_block) + block * (ptrdiff_t)sizeof(int16_t);
}

/* out[r][c] = the chain of multiply-adds, over the blocks in order, of their exact dot product and
 * the product of their two scales. */
typedef struct block_product {
    void *left; /* a left_block for each block of each row, in the kernel's order */
    ptrdiff_t rows, depth;
    const narrow_matrix *right; /* its zero points are whole numbers that a code could be */
    ptrdiff_t first_column, end_column;
    float *out; /* this and the epilogue are for column 0 */
    ptrdiff_t out_stride;
    epilogue finish;
    float *scratch; /* for the scales and zero points of STREAMS panels */
} block_product;

typedef struct blocks_kernels {
    /* Fills p->left from rows of p->depth floats. */
    void (*quantize)(const block_product *p, const float *rows);
    void (*multiply)(const block_product *p);
} blocks_kernels;

#endif
