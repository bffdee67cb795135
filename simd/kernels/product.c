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

enum {
    MOST_ROWS = 8,
    PANEL_WIDTH = PANEL_VECTORS * LANES,
    FLOATS_PER_FINISH = 1024,
    CACHE_LINE = 64,
    ROWS_AHEAD = 24
};

enum { STEPS = 4 };
#define LINES_PER_STEPS(vectors) ((vectors) * LANES > 32 ? (vectors) : 2)

/* Keeps the compiler from deriving several pointers from one index. */
static inline const float *opaque(const float *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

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

#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)

/* Each row has a pointer of its own and constant offsets from it: the cheapest addresses both for
 * x86 and for a wasm engine. */
static ALWAYS_INLINE void take_steps(vec sums[][PANEL_VECTORS], const float *left[],
                                     const float **panel, const int steps, const int rows,
                                     const int vectors) {
    UNROLLED
    for (int k = 0; k < steps; k++) {
        vec right[PANEL_VECTORS];
        UNROLLED
        for (int v = 0; v < vectors; v++) right[v] = vec_load(*panel + (k * vectors + v) * LANES);
        EACH_SUM sums[r][v] = vec_madd(vec_load_splat(left[r] + k), right[v], sums[r][v]);
    }
    *panel += steps * vectors * LANES;
    UNROLLED
    for (int r = 0; r < rows; r++) left[r] = opaque(left[r] + steps);
}

static ALWAYS_INLINE void multiply_tile(tile *t, const int rows, const int vectors) {
    vec sums[MOST_ROWS][PANEL_VECTORS];
    EACH_SUM sums[r][v] = vec_zero();
    if (t->resumes) {
        EACH_SUM sums[r][v] = vec_load(t->out + r * t->out_stride + v * LANES);
    }

    const float *panel = t->panel, *left[MOST_ROWS];
    uintptr_t upcoming = t->upcoming;
    const int lines = LINES_PER_STEPS(vectors);
    for (ptrdiff_t run = 0; run < t->left->run_count; run++) {
        UNROLLED
        for (int r = 0; r < rows; r++) left[r] = t->rows[r] + t->left->run_offsets[run];
        ptrdiff_t remaining = t->left->run_length;
        for (; remaining >= STEPS; remaining -= STEPS) {
            UNROLLED
            for (int line = 0; line < lines; line++) {
                vec_prefetch((const void *)upcoming);
                upcoming += t->upcoming_step;
            }
            take_steps(sums, left, &panel, STEPS, rows, vectors);
        }
        for (; remaining; remaining--) take_steps(sums, left, &panel, 1, rows, vectors);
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
                        const float *from, ptrdiff_t from_stride, ptrdiff_t rows,
                        ptrdiff_t columns) {
    for (ptrdiff_t r = 0; r < rows; r++)
        for (ptrdiff_t c = 0; c < columns; c += LANES) {
            vec sum = vec_load_some(from + r * from_stride + c, columns - c);
            vec_store_some(to + r * to_stride + c, finish_vector(e, sum, r, c, columns - c),
                           columns - c);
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
            vec_store(padded + r * PANEL_WIDTH + c,
                      vec_load_some(out + r * out_stride + c, columns - c));
    t.out = padded;
    t.out_stride = PANEL_WIDTH;
    t.finish = (register_epilogue){0};
    tiles[(columns - 1) / LANES][rows - 1](&t);
    finish_rows(&finish, out, out_stride, padded, PANEL_WIDTH, rows, columns);
}

/* Spreads the stretches over the tiles, and a tile's share over its steps. */
typedef struct prefetcher {
    uintptr_t stretch, stride;
    ptrdiff_t tiles_per_stretch, tiles_left;
} prefetcher;

static prefetcher start_prefetching(tile *t, upcoming next, ptrdiff_t tiles, ptrdiff_t fetches) {
    t->upcoming = (uintptr_t)t->panel;
    if (!VECTOR_PREFETCHES || next.bytes <= 0 || !fetches || next.count > tiles)
        return (prefetcher){.tiles_left = tiles + 1};
    ptrdiff_t each = tiles / next.count, step = next.bytes / (each * fetches) + 1;
    t->upcoming = next.start;
    t->upcoming_step = (uintptr_t)(step < CACHE_LINE ? step : CACHE_LINE);
    return (prefetcher){next.start, (uintptr_t)next.stride, each, each};
}

static void prefetch_for_next_tile(prefetcher *f, tile *t, ptrdiff_t fetches) {
    t->upcoming += t->upcoming_step * (uintptr_t)fetches;
    if (--f->tiles_left) return;
    t->upcoming = f->stretch += f->stride;
    f->tiles_left = f->tiles_per_stretch;
}

/* A store must first fetch its line, and a shallow tile is over before that has arrived. */
static inline void prefetch_rows(const float *rows, ptrdiff_t stride, ptrdiff_t count,
                                 ptrdiff_t columns) {
    uintptr_t row = (uintptr_t)rows + (uintptr_t)stride * ROWS_AHEAD * sizeof(float);
    for (; VECTOR_PREFETCHES && count; count--, row += (uintptr_t)stride * sizeof(float)) {
        UNROLLED
        for (size_t byte = 0; byte < PANEL_WIDTH * sizeof(float); byte += CACHE_LINE)
            if (byte < (size_t)columns * sizeof(float)) vec_prefetch((const void *)(row + byte));
    }
}

/* Walks along the left operand's lines. */
typedef struct cursor {
    ptrdiff_t line, place;
} cursor;

static inline void point_at_rows(tile *t, cursor *at, ptrdiff_t height) {
    const left_rows *left = t->left;
    for (ptrdiff_t r = 0; r < height; r++) {
        t->rows[r] = left->data + at->line + at->place * left->row_stride;
        if (++at->place == left->line_length) *at = (cursor){at->line + left->line_stride, 0};
    }
}

static void multiply(const panel_product *p) {
    ptrdiff_t rows = p->left.count;
    ptrdiff_t vectors = (p->columns + LANES - 1) / LANES;
    /* Tiles of nearly equal height, since a very low one cannot hide the multiply-add's latency. */
    ptrdiff_t count = (rows + TILE_ROWS(vectors) - 1) / TILE_ROWS(vectors);
    ptrdiff_t low_height = rows / count, higher_tiles = rows % count;

    tile t = {.left = &p->left,
              .panel = p->panel,
              .out_stride = p->out_stride,
              .resumes = p->resumes,
              .finish = register_half(&p->finish)};
    ptrdiff_t fetches = p->left.run_count * (p->left.run_length / STEPS) * LINES_PER_STEPS(vectors);
    prefetcher fetcher = start_prefetching(&t, p->next, count, fetches);
    cursor at = {0};
    for (ptrdiff_t index = 0, row = 0, finished = 0; index < count; index++) {
        ptrdiff_t height = low_height + (index < higher_tiles);
        point_at_rows(&t, &at, height);
        t.out = p->out + row * p->out_stride;
        if (p->is_cold) prefetch_rows(t.out, p->out_stride, height, p->columns);
        if (t.finish.residual) {
            t.finish.residual = p->finish.residual + row * p->finish.residual_stride;
            if (p->is_cold && t.finish.residual != t.out)
                prefetch_rows(t.finish.residual, p->finish.residual_stride, height, p->columns);
        }
        if (p->columns % LANES)
            multiply_ragged_tile(t, height, p->columns);
        else
            tiles[vectors - 1][height - 1](&t);
        prefetch_for_next_tile(&fetcher, &t, fetches);

        row += height;
        if ((row - finished) * p->columns < FLOATS_PER_FINISH && row < rows) continue;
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
