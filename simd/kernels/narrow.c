#include "kernels/narrow.h"

#include "kernel_set.h"
#include "kernels/panels.h"

#include <string.h>

static ALWAYS_INLINE void widen_as(float *to, const char *panel, ptrdiff_t first, ptrdiff_t count,
                                   const encoding e) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        vec_store(to + i, load_floats(panel, first + i, e));
}

static NEVER_INLINE void widen_floats(float *to, const packed_matrix *from, ptrdiff_t column,
                                      ptrdiff_t first, ptrdiff_t count) {
    const char *panel = panel_at(from, column);
    switch (from->encoding) {
    case FLOAT16S: widen_as(to, panel, first, count, FLOAT16S); break;
    case BFLOAT16S: widen_as(to, panel, first, count, BFLOAT16S); break;
    default: memcpy(to, (const float *)panel + first, (size_t)count * sizeof(float));
    }
}

static ALWAYS_INLINE vec code_at(vec_bits words, int bit, vec_bits mask) {
    return vec_from_integers(bits_and(bits_shift_right(words, bit), mask));
}

static NEVER_INLINE void widen_factors(float *to, const packed_matrix *from, ptrdiff_t column,
                                       ptrdiff_t start, ptrdiff_t length) {
    if (!are_codes(from->encoding)) {
        widen_floats(to, from, column, start * PANEL_WIDTH, length * PANEL_WIDTH);
        return;
    }
    const char *panel = panel_at(from, column);
    const size_t bits = (size_t)element_bits(from->encoding), end = (size_t)(start + length) * bits;
    const vec_bits mask = bits_splat((1U << bits) - 1);
    for (size_t bit = (size_t)start * bits; bit < end; bit += bits)
        for (ptrdiff_t c = 0; c < PANEL_WIDTH; c += LANES, to += LANES)
            vec_store(to, code_at(load_words(panel, (ptrdiff_t)(bit / 32) * PANEL_WIDTH + c),
                                  (int)(bit % 32), mask));
}

/* What turns the codes of one block of a panel into weights. */
typedef struct block_factors {
    const float *scales, *zero_points;
} block_factors;

/* The rows from `row` up to `end`, which lie in one block. `to` is the place of the first. */
static ALWAYS_INLINE void widen_codes(float *to, const char *panel, const block_factors *f,
                                      size_t row, size_t end, const encoding e) {
    const int bits = element_bits(e), per_word = rows_per_unit(e);
    const vec_bits mask = bits_constant((1U << bits) - 1);
    for (ptrdiff_t v = 0; v < PANEL_VECTORS; v++) {
        const vec scale = vec_load(f->scales + v * LANES),
                  zero_point = vec_load(f->zero_points + v * LANES);
        float *out = to + v * LANES;
        for (size_t k = row; k < end; k += per_word, out += per_word * PANEL_WIDTH) {
            vec_bits words = load_words(panel, (ptrdiff_t)(k / per_word) * PANEL_WIDTH + v * LANES);
            UNROLLED
            for (int i = 0; i < per_word; i++) {
                vec code = code_at(words, i * bits, mask);
                vec_store(out + i * PANEL_WIDTH, vec_mul(vec_sub(code, zero_point), scale));
            }
        }
    }
}

static void widen(float *to, const narrow_matrix *from, ptrdiff_t column, ptrdiff_t width,
                  ptrdiff_t start, ptrdiff_t length) {
    const char *panel = panel_at(&from->values, column);
    const encoding e = from->values.encoding;
    if (!are_codes(e)) {
        widen_floats(to, &from->values, column, start * width, length * width);
        return;
    }
    float scales[PANEL_WIDTH], zero_points[PANEL_WIDTH];
    for (ptrdiff_t c = 0; c < PANEL_WIDTH; c += LANES)
        vec_store(zero_points + c, vec_splat(from->zero_point));
    for (ptrdiff_t row = start, block = start / from->block, end; row < start + length; row = end) {
        block_factors f = {scales, zero_points};
        if (from->scales.encoding == FLOAT32S)
            f.scales = (const float *)panel_at(&from->scales, column) + block * PANEL_WIDTH;
        else
            widen_factors(scales, &from->scales, column, block, 1);
        if (from->zero_points.data)
            widen_factors(zero_points, &from->zero_points, column, block, 1);
        end = fewer(start + length, ++block * from->block);
        float *out = to + (row - start) * PANEL_WIDTH;
        e == BYTES ? widen_codes(out, panel, &f, (size_t)row, (size_t)end, BYTES)
                   : widen_codes(out, panel, &f, (size_t)row, (size_t)end, NIBBLES);
    }
}

const narrow_kernels KERNEL_TABLE(narrow) = {widen, widen_factors};
