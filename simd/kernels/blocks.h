/* Products with block-quantized weights that never widen them into memory. The left rows are either
 * quantized in the same blocks and multiplied in integers, or are one row of floats. */
#ifndef ISO_SIMD_KERNELS_BLOCKS_H
#define ISO_SIMD_KERNELS_BLOCKS_H

#include "kernels/product.h"

/* A block is a power of two in this range. Its sums are then below 2^24, and exact as floats. */
enum { SHORTEST_INTEGER_BLOCK = 16, LONGEST_INTEGER_BLOCK = 256 };

/* left_block_bytes is room for one quantized block of a left row on any back end: three factors and
 * its integers. The kernel writes whole groups, and so up to SPARE_LEFT_BLOCKS more than there
 * are. */
enum { SPARE_LEFT_BLOCKS = 15, LEFT_TILE_ROWS = 4, LEFT_GROUP_ROWS = 16 };
static inline ptrdiff_t left_block_bytes(ptrdiff_t block) {
    return 3 * (ptrdiff_t)sizeof(float) + block * (ptrdiff_t)sizeof(int16_t);
}

/* In integers, out[r][c] = the chain of multiply-adds, over the blocks in order, of their exact dot
 * product and the product of their two scales. */
typedef struct block_product {
    void *left; /* each block of each row, in the kernel's own layout */
    ptrdiff_t rows, depth;
    const narrow_matrix *right; /* its zero points are whole numbers that a code could be */
    ptrdiff_t first_column, end_column;
    float *out; /* this and the epilogue are for column 0 */
    ptrdiff_t out_stride;
    epilogue finish;
    /* wasm's relaxed dot product is exact for these codes everywhere, but it gains only where the
     * CPU has such an instruction. */
    bool has_byte_dot;
    /* Where the rows start among those of `left`: a multiple of LEFT_TILE_ROWS, and for `quantize`
     * of LEFT_GROUP_ROWS. */
    ptrdiff_t first_left_row;
} block_product;

typedef struct blocks_kernels {
    /* Fills p->left from rows of p->depth floats. */
    void (*quantize)(const block_product *p, const float *rows);
    void (*multiply)(const block_product *p);
    /* Multiplies one row of floats, in whole blocks, with the same bits as the matrix kernel. The
     * zero points may be floats here. */
    void (*multiply_row)(const block_product *p, const float *row);
} blocks_kernels;

#endif
