/* Quantizes the left rows of a block product, in the layout that its integer tiles read. */
#ifndef ISO_SIMD_KERNELS_BLOCK_LEFT_H
#define ISO_SIMD_KERNELS_BLOCK_LEFT_H

#include "kernels/block_tiles.h"

#include <float.h>

/* A 32-bit word of codes is unpacked into parts, each of which is one operand of a dot product:
 * four codes as bytes if this is true, or else two as 16 bits. Part p holds the codes whose index
 * is p modulo the number of parts, so a shift and a mask extract it. */
static inline bool has_quads(encoding e) {
#if defined(__wasm__) && !SIMD_FUSED
    return (void)e, false;
#else
    return SIMD_QUADS || e != BYTES;
#endif
}

/* What is subtracted from each 8-bit code, where the dot product reads bytes as signed. */
static inline int code_offset(encoding e) {
#if SIMD_QUADS
    return QUADS_ARE_SIGNED && e == BYTES ? 128 : 0;
#else
    return (void)e, 0;
#endif
}

static inline int terms_per_part(encoding e) { return has_quads(e) ? 4 : 2; }
static inline int parts_per_word(encoding e) { return rows_per_unit(e) / terms_per_part(e); }

/* The layout of the quantized left operand. Its blocks are numbered in the order in which the tiles
 * read them, and LANES consecutive blocks form a group, with a lane each. A group holds one vector
 * for each of these fields, and then one for each word of integers. */
enum {
    LEFT_SCALE,
    MINUS_SUM,  /* of the block's integers, as a float */
    FIRST_TERM, /* starts each dot product: -sum times the zero point that all columns share */
    FIRST_WORD
};

static inline size_t group_bytes(ptrdiff_t block, encoding e) {
    return (FIRST_WORD + (size_t)block / (size_t)terms_per_part(e)) * VECTOR_BYTES;
}

static ALWAYS_INLINE size_t offset_of_left(size_t index, const ptrdiff_t block, const encoding e) {
    return index / LANES * group_bytes(block, e) + index % LANES * sizeof(uint32_t);
}

/* A block of a left row. Only the last of a row may be short. */
typedef struct source {
    const float *x;
    ptrdiff_t length;
} source;

static inline vec load_padded(source s, ptrdiff_t at) {
    return at < s.length ? vec_load_some(s.x + at, s.length - at) : vec_zero();
}

/* The largest magnitude in each block, or NaN if the block holds one. */
static inline vec largest_magnitudes(const source sources[LANES], ptrdiff_t block) {
    vec peaks[LANES];
    NOT_UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        vec peak = vec_abs(load_padded(sources[lane], 0));
        for (ptrdiff_t at = LANES; at < block; at += LANES)
            peak = vec_max(peak, vec_abs(load_padded(sources[lane], at)));
        peaks[lane] = peak;
    }
    vec_transpose(peaks);
    UNROLLED
    for (int step = LANES / 2; step; step /= 2) {
        UNROLLED
        for (int i = 0; i < step; i++) peaks[i] = vec_max(peaks[i], peaks[i + step]);
    }
    return peaks[0];
}

/* Packs the low bits of `terms` integers, `spacing` apart, into one word. */
static ALWAYS_INLINE vec_bits word_of(const vec_bits *integers, int spacing, const int terms) {
    const int width = 32 / terms;
    vec_bits word = bits_shift_left(integers[(terms - 1) * spacing], 32 - width);
    UNROLLED
    for (int i = 0; i < terms - 1; i++)
        word = bits_or(
            word, bits_shift_left(bits_and(integers[i * spacing], bits_splat((1U << width) - 1)),
                                  i * width));
    return word;
}

static NEVER_INLINE void quantize_group(char *group, const source sources[LANES],
                                        const narrow_matrix *right) {
    const encoding e = right->values.encoding;
    const int parts = parts_per_word(e), per_word = rows_per_unit(e);
    const vec largest = largest_magnitudes(sources, right->block), most = vec_splat(FLT_MAX),
              quotient = vec_div(vec_splat(127), largest);
    const vec factor = vec_select(vec_less_equal(quotient, most), quotient, vec_zero());
    /* Adding this rounds to even, and leaves the integer in the lowest bits. */
    const vec rounder = vec_splat(0x1.8p23F);
    vec_bits minus_sum = bits_splat(0);
    char *word = group + FIRST_WORD * VECTOR_BYTES;
    for (ptrdiff_t first = 0; first < right->block; first += SHORTEST_INTEGER_BLOCK) {
        vec_bits integers[SHORTEST_INTEGER_BLOCK];
        NOT_UNROLLED
        for (int at = 0; at < SHORTEST_INTEGER_BLOCK; at += LANES) {
            vec x[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++) x[i] = load_padded(sources[i], first + at);
            vec_transpose(x);
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                integers[at + i] = bits_sub(vec_to_bits(vec_add(vec_mul(x[i], factor), rounder)),
                                            vec_to_bits(rounder));
                minus_sum = bits_sub(minus_sum, integers[at + i]);
            }
        }
        for (const vec_bits *from = integers; from < integers + SHORTEST_INTEGER_BLOCK;
             from += per_word) {
            NOT_UNROLLED
            for (int part = 0; part < parts; part++, word += VECTOR_BYTES)
                bits_store(word, has_quads(e) ? word_of(from + part, parts, 4)
                                              : word_of(from + part, parts, 2));
        }
    }
    const int shared = (right->zero_points.data ? 0 : (int)right->zero_point) - code_offset(e);
    float *factors = (float *)group;
    vec_store(factors + LEFT_SCALE * LANES,
              vec_select(vec_less_equal(largest, most), vec_div(largest, vec_splat(127)),
                         vec_splat(NAN)));
    vec_store(factors + MINUS_SUM * LANES, vec_from_integers(minus_sum));
    bits_store(factors + FIRST_TERM * LANES, bits_mul(minus_sum, bits_splat((uint32_t)shared)));
}

static void quantize(const block_product *p, const float *rows) {
    const ptrdiff_t block = p->right->block;
    char *group = (char *)p->left + offset_of_left((size_t)p->first_left_row * blocks_per_row(p),
                                                   block, p->right->values.encoding);
    source sources[LANES];
    int count = 0;
    for (ptrdiff_t row = 0; row < p->rows; row += tile_height(p, row))
        for (ptrdiff_t first = 0; first < p->depth; first += block)
            for (ptrdiff_t r = row; r < row + tile_height(p, row); r++) {
                sources[count++] = (source){rows + r * p->depth + first, p->depth - first};
                if (count < LANES) continue;
                quantize_group(group, sources, p->right);
                group += group_bytes(block, p->right->values.encoding);
                count = 0;
            }
    if (!count) return;
    while (count < LANES) sources[count++] = (source){0};
    quantize_group(group, sources, p->right);
}

#endif
