/* How a product with block-quantized weights is cut into tiles.
 *
 * A single row is bound by memory, and reads its codes as one stream, panel after panel. The
 * interleaved streams of the float kernel are much slower on codes. */
#ifndef ISO_SIMD_KERNELS_BLOCK_TILES_H
#define ISO_SIMD_KERNELS_BLOCK_TILES_H

#include "integer_vector.h"
#include "kernels/blocks.h"
#include "kernels/epilogue.h"
#include "kernels/panels.h"

#include <stdalign.h>

enum { TALL_TILE = LEFT_TILE_ROWS, TILE_WIDTH = 64 };
enum { USUAL_BLOCK = 32, CODES_AHEAD = 6144, SCALES_AHEAD = 2048 };
enum { WORD_ROW_BYTES = PANEL_WIDTH * sizeof(uint32_t) };

/* The rows that are left over are multiplied one by one, while the codes are in cache. */
static inline ptrdiff_t tile_height(const block_product *p, ptrdiff_t row) {
    return p->rows - row >= TALL_TILE ? TALL_TILE : 1;
}

/* In wasm LLVM would also move this kernel's instructions, until V8 runs out of registers. */
static inline vec_bits in_order(vec_bits sum) {
    WASM_ORDERED_BARRIER(sum);
    return pinned(sum);
}

/* wasm's loads take a constant offset, but LLVM uses it only from a base that it cannot analyse. */
static inline const void *as_base(const void *pointer) {
    WASM_ORDERED_BARRIER(pointer);
    return pointer;
}

/* A few rows, by the panels that hold `columns` columns. */
typedef struct tile {
    alignas(VECTOR_BYTES) float sums[TALL_TILE][TILE_WIDTH];
    const void *left;
    const narrow_matrix *right;
    size_t first_left, blocks; /* the number of its first left block, and how many a row has */
    ptrdiff_t column, columns;
} tile;

static inline size_t blocks_per_row(const block_product *p) {
    return (size_t)((p->depth - 1) / p->right->block + 1);
}

typedef void tile_function(tile *t);

static ALWAYS_INLINE void fetch_scales_ahead(const packed_matrix *scales, ptrdiff_t column,
                                             size_t block) {
    fetch_ahead_by(panel_at(scales, column) +
                       block * PANEL_WIDTH * (size_t)unit_bytes(scales->encoding),
                   WORD_ROW_BYTES, SCALES_AHEAD);
}

static NEVER_INLINE void multiply_by_tiles(const block_product *p, const void *left,
                                           tile_function *one_row, tile_function *tall) {
    tile t;
    t.left = left;
    t.right = p->right;
    t.blocks = blocks_per_row(p);
    for (t.column = p->first_column; t.column < p->end_column; t.column += TILE_WIDTH) {
        t.columns = fewer(p->end_column - t.column, TILE_WIDTH);
        for (ptrdiff_t row = 0, rows; row < p->rows; row += rows) {
            rows = tile_height(p, row);
            t.first_left = (size_t)(p->first_left_row + row) * t.blocks;
            (rows > 1 ? tall : one_row)(&t);
            const epilogue finish = epilogue_at(p->finish, row, t.column);
            KERNEL_TABLE(product).store(&finish, p->out + row * p->out_stride + t.column,
                                        p->out_stride, t.sums[0], TILE_WIDTH, rows, t.columns);
        }
    }
}

#endif
