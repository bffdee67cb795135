#include "kernels/product.h"

#include "kernels/epilogue.h"

/* A tile's sums, one row of the panel and one splat must all fit in registers, and so must a
 * pointer per row. */
#if VECTOR_REGISTERS >= 32
#define PANEL_VECTORS 4
#define TILE_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
#elif VECTOR_REGISTERS == 16
#define PANEL_VECTORS 2
#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : SIMD_FUSED ? 6 : 5)
#else
#define PANEL_VECTORS 2
#define TILE_ROWS(vectors) 5
#endif

enum { MOST_ROWS = 8, PANEL_WIDTH = PANEL_VECTORS * LANES, FLOATS_PER_FINISH = 2048 };

typedef struct tile {
    const float *rows[MOST_ROWS];
    const left_rows *left;
    const float *panel;
    float *out;
    ptrdiff_t out_stride;
    bool resumes;
    register_epilogue finish;
    uintptr_t upcoming, upcoming_step;
} tile;

static ALWAYS_INLINE void multiply_tile(tile *t, const int rows, const int vectors) {
    vec sums[MOST_ROWS][PANEL_VECTORS];
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)
    EACH_SUM sums[r][v] = vec_zero();
    if (t->resumes) {
        EACH_SUM sums[r][v] = vec_load(t->out + r * t->out_stride + v * LANES);
    }

    const float *panel = t->panel;
    uintptr_t upcoming = t->upcoming;
    for (ptrdiff_t run = 0; run < t->left->run_count; run++) {
        ptrdiff_t k = t->left->run_offsets[run], end = k + t->left->run_length;
        do {
            vec right[PANEL_VECTORS];
            UNROLLED
            for (int v = 0; v < vectors; v++) right[v] = vec_load(panel + v * LANES);
            panel += vectors * LANES;
            vec_prefetch((const void *)upcoming);
            upcoming += t->upcoming_step;
            EACH_SUM sums[r][v] = vec_madd(vec_load_splat(t->rows[r] + k), right[v], sums[r][v]);
        } while (++k < end);
    }

    const register_epilogue *e = &t->finish;
    if (e->bias) {
        EACH_SUM sums[r][v] = vec_add(sums[r][v], vec_load(e->bias + v * LANES));
    }
    if (e->residual) {
        EACH_SUM sums[r][v] =
            vec_add(sums[r][v], vec_load(e->residual + r * e->residual_stride + v * LANES));
    }
    if (e->clamps) {
        EACH_SUM sums[r][v] = vec_clamp(sums[r][v], vec_splat(e->low), vec_splat(e->high));
    }
    float *out = t->out;
    ptrdiff_t out_stride = t->out_stride;
    EACH_SUM vec_store(out + r * out_stride + v * LANES, sums[r][v]);
#undef EACH_SUM
}

/* One function per tile shape. Those that this back end has no registers for are never emitted. */
// clang-format off
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#if PANEL_VECTORS == 4
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif
#define DEFINE_TILE(r, v) static inline void tile_##r##x##v(tile *t) { multiply_tile(t, r, v); }
#define LIST_TILE(r, v) [(v) - 1][(r) - 1] = (r) <= TILE_ROWS(v) ? tile_##r##x##v : NULL,
EACH_TILE(DEFINE_TILE)
static void (*const tiles[PANEL_VECTORS][MOST_ROWS])(tile *t) = {EACH_TILE(LIST_TILE)};
// clang-format on

static void finish_rows(const register_epilogue *e, float *to, ptrdiff_t to_stride,
                        const float *from, ptrdiff_t from_stride, ptrdiff_t rows, ptrdiff_t columns) {
    for (ptrdiff_t r = 0; r < rows; r++)
        for (ptrdiff_t c = 0; c < columns; c += LANES) {
            vec sum = vec_load_some(from + r * from_stride + c, columns - c);
            vec_store_some(to + r * to_stride + c, finish_vector(e, sum, r, c, columns - c), columns - c);
        }
}

/* Where the columns end inside a vector, the tile works on a padded copy. */
static void multiply_ragged_tile(tile t, ptrdiff_t rows, ptrdiff_t columns) {
    float padded[MOST_ROWS * PANEL_WIDTH];
    float *out = t.out;
    ptrdiff_t out_stride = t.out_stride;
    register_epilogue finish = t.finish;
    for (ptrdiff_t r = 0; t.resumes && r < rows; r++)
        for (ptrdiff_t c = 0; c < columns; c += LANES)
            vec_store(padded + r * PANEL_WIDTH + c, vec_load_some(out + r * out_stride + c, columns - c));
    t.out = padded;
    t.out_stride = PANEL_WIDTH;
    t.finish = (register_epilogue){0};
    tiles[(columns - 1) / LANES][rows - 1](&t);
    finish_rows(&finish, out, out_stride, padded, PANEL_WIDTH, rows, columns);
}

static void multiply(const panel_product *p) {
    const left_rows *left = &p->left;
    ptrdiff_t vectors = (p->columns + LANES - 1) / LANES;
    ptrdiff_t depth = left->run_count * left->run_length;
    /* Tiles of nearly equal height, since a very low one cannot hide the multiply-add's latency. */
    ptrdiff_t count = (left->count + TILE_ROWS(vectors) - 1) / TILE_ROWS(vectors);
    ptrdiff_t low_height = left->count / count, higher_tiles = left->count % count;

    tile t = {.left = left, .panel = p->panel, .out_stride = p->out_stride, .resumes = p->resumes,
              .finish = register_half(&p->finish), .upcoming = (uintptr_t)p->panel};
    if (p->upcoming_bytes && depth) {
        enum { CACHE_LINE = 64 };
        ptrdiff_t step = (p->upcoming_bytes + count * depth - 1) / (count * depth);
        t.upcoming = (uintptr_t)p->upcoming;
        t.upcoming_step = (uintptr_t)(step < CACHE_LINE ? step : CACHE_LINE);
    }

    const float *residual = t.finish.residual;
    ptrdiff_t line = 0, place = 0, row = 0, finished = 0;
    for (ptrdiff_t index = 0; index < count; index++) {
        ptrdiff_t height = low_height + (index < higher_tiles);
        for (ptrdiff_t r = 0; r < height; r++) {
            t.rows[r] = left->data + line + place * left->row_stride;
            if (++place < left->line_length) continue;
            place = 0;
            line += left->line_stride;
        }
        t.out = p->out + row * p->out_stride;
        if (residual) t.finish.residual = residual + row * t.finish.residual_stride;
        if (p->columns % LANES)
            multiply_ragged_tile(t, height, p->columns);
        else
            tiles[vectors - 1][height - 1](&t);
        t.upcoming += t.upcoming_step * (uintptr_t)depth;

        row += height;
        if ((row - finished) * p->columns < FLOATS_PER_FINISH && row < left->count) continue;
        finish_in_memory(&p->finish, p->out, p->out_stride, finished, row - finished, p->columns);
        finished = row;
    }
}

static void finish(const epilogue *e, float *out, ptrdiff_t out_stride, ptrdiff_t rows,
                   ptrdiff_t columns) {
    register_epilogue half = register_half(e);
    finish_rows(&half, out, out_stride, out, out_stride, rows, columns);
    finish_in_memory(e, out, out_stride, 0, rows, columns);
}

const product_kernels KERNEL_TABLE(product) = {PANEL_WIDTH, multiply, finish};
