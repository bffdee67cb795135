/* How wide this back end's panels are, and loading from them in each encoding. */
#ifndef ISO_SIMD_KERNELS_PANELS_H
#define ISO_SIMD_KERNELS_PANELS_H

#include "kernels/narrow.h"
#include "vector.h"

#if VECTOR_REGISTERS >= 32
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif

enum { PANEL_WIDTH = PANEL_VECTORS * LANES };

/* The floats from the `index`th unit of a panel on. */
static ALWAYS_INLINE vec load_floats(const void *panel, ptrdiff_t index, encoding e) {
    if (e == FLOAT32S) return vec_load((const float *)panel + index);
    const uint16_t *halves = (const uint16_t *)panel + index;
    return e == FLOAT16S ? vec_load_float16(halves) : vec_load_bfloat16(halves);
}

static inline vec_bits load_words(const void *panel, ptrdiff_t index) {
    return vec_to_bits(load_floats(panel, index, FLOAT32S));
}

/* One row of the whole panel at a column, in any encoding. */
static ALWAYS_INLINE void load_panel_row(vec row[PANEL_VECTORS], const packed_matrix *m,
                                         ptrdiff_t column, ptrdiff_t index) {
    const char *panel = panel_at(m, column);
    if (!are_codes(m->encoding)) {
        UNROLLED
        for (int v = 0; v < PANEL_VECTORS; v++)
            row[v] = load_floats(panel, index * PANEL_WIDTH + v * LANES, m->encoding);
        return;
    }
    int bits = m->encoding == BYTES ? 8 : 4;
    size_t bit = (size_t)index * (size_t)bits;
    UNROLLED
    for (int v = 0; v < PANEL_VECTORS; v++) {
        vec_bits words = load_words(panel, (ptrdiff_t)(bit / 32) * PANEL_WIDTH + v * LANES);
        row[v] = vec_from_integers(
            bits_and(bits_shift_right(words, (int)(bit % 32)), bits_splat((1U << bits) - 1)));
    }
}

/* What turns the codes of one block of a panel into weights. */
typedef struct block_factors {
    vec scales[PANEL_VECTORS], zero_points[PANEL_VECTORS];
} block_factors;

static NEVER_INLINE __attribute__((unused)) void
load_any_factors(block_factors *f, const narrow_matrix *m, ptrdiff_t column, ptrdiff_t block) {
    load_panel_row(f->scales, &m->scales, column, block);
    if (m->zero_points.data) load_panel_row(f->zero_points, &m->zero_points, column, block);
}

static ALWAYS_INLINE void load_factors(block_factors *f, const narrow_matrix *m, ptrdiff_t column,
                                       ptrdiff_t block) {
    UNROLLED
    for (int v = 0; v < PANEL_VECTORS; v++) f->zero_points[v] = vec_load_splat(&m->zero_point);
    if (m->scales.encoding != FLOAT32S || m->zero_points.data) {
        load_any_factors(f, m, column, block);
        return;
    }
    const char *panel = panel_at(&m->scales, column);
    UNROLLED
    for (int v = 0; v < PANEL_VECTORS; v++)
        f->scales[v] = load_floats(panel, block * PANEL_WIDTH + v * LANES, FLOAT32S);
}

#endif
