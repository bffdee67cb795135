#include "kernels/narrow.h"

#include "kernel_set.h"
#include "kernels/panels.h"

static ALWAYS_INLINE void widen_halves(float *to, const char *panel, ptrdiff_t first,
                                       ptrdiff_t count, const encoding e) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        vec_store(to + i, load_floats(panel, first + i, e));
}

/* The rows from `row` up to `end`, which lie in one block. `to` is the place of the first. */
static ALWAYS_INLINE void widen_codes(float *to, const char *panel, const block_factors *f,
                                      size_t row, size_t end, const encoding e) {
    const int bits = element_bits(e), per_word = rows_per_unit(e);
    const vec_bits mask = bits_constant((1U << bits) - 1);
    for (ptrdiff_t v = 0; v < PANEL_VECTORS; v++) {
        const vec scale = f->scales[v], zero_point = f->zero_points[v];
        float *out = to + v * LANES;
        for (size_t k = row; k < end; k += per_word, out += per_word * PANEL_WIDTH) {
            vec_bits words = load_words(panel, (ptrdiff_t)(k / per_word) * PANEL_WIDTH + v * LANES);
            UNROLLED
            for (int i = 0; i < per_word; i++) {
                vec code = vec_from_integers(bits_and(bits_shift_right(words, i * bits), mask));
                vec_store(out + i * PANEL_WIDTH, vec_mul(vec_sub(code, zero_point), scale));
            }
        }
    }
}

static void widen(float *to, const narrow_matrix *from, ptrdiff_t column, ptrdiff_t width,
                  ptrdiff_t start, ptrdiff_t length) {
    const char *panel = panel_at(&from->values, column);
    const encoding e = from->values.encoding;
    if (e == FLOAT16S) widen_halves(to, panel, start * width, length * width, FLOAT16S);
    if (e == BFLOAT16S) widen_halves(to, panel, start * width, length * width, BFLOAT16S);
    if (!are_codes(e)) return;
    for (ptrdiff_t row = start, block = start / from->block, end; row < start + length; row = end) {
        block_factors f;
        load_factors(&f, from, column, block);
        end = fewer(start + length, ++block * from->block);
        float *out = to + (row - start) * PANEL_WIDTH;
        e == BYTES ? widen_codes(out, panel, &f, (size_t)row, (size_t)end, BYTES)
                   : widen_codes(out, panel, &f, (size_t)row, (size_t)end, NIBBLES);
    }
}

const narrow_kernels KERNEL_TABLE(narrow) = {widen};
