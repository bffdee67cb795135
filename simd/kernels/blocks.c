#include "kernels/blocks.h"

#include "integer_vector.h"
#include "kernels/epilogue.h"
#include "kernels/panels.h"

#include <float.h>

extern const product_kernels KERNEL_TABLE(product);

enum { TALL_TILE = 4, ROWS_AT_ONCE = 6 * TALL_TILE };

/* A word of codes is split into parts, each of which meets one word of the left row. Part p holds
 * every code whose place is p, modulo the number of parts: four as bytes, or two as 16 bits. */
static inline bool has_quads(encoding e) {
#ifdef __wasm__
    return (void)e, false;
#else
    return e == NIBBLES;
#endif
}

static inline int terms_per_part(encoding e) { return has_quads(e) ? 4 : 2; }
static inline int parts_per_word(encoding e) { return rows_per_unit(e) / terms_per_part(e); }

static inline vec_bits code_mask(encoding e) {
    return bits_constant(((1U << element_bits(e)) - 1) * (has_quads(e) ? 0x01010101 : 0x00010001));
}

static ALWAYS_INLINE vec_bits part_of(vec_bits word, int part, vec_bits mask, const encoding e) {
    int shift = part * element_bits(e);
    if (shift) word = pairs_shift_right(word, shift);
    return shift + element_bits(e) == 16 ? word : bits_and(word, mask);
}

#ifdef QUADS_HAVE_PAIRS
/* The sums stay in 16 bits for as long as they can: 16 terms of at most 15 * 127 in each half. */
enum { WORDS_PER_SETTLING = 4 };
static inline vec_bits add_quads(vec_bits sum, vec_bits codes, vec_bits left) {
    return pairs_add(sum, quads_to_pairs(codes, left));
}
static inline vec_bits settled(vec_bits sum) {
    return pairs_dot(bits_splat(0), sum, pairs_splat(1));
}
#else
enum { WORDS_PER_SETTLING = 0 };
#define add_quads quads_dot_small
static inline vec_bits settled(vec_bits sum) { return sum; }
#endif

/* The largest magnitude, or NaN if there is one. Magnitudes are in the same order as their bits. */
static inline float largest_magnitude(const float *x, ptrdiff_t count) {
    int32_t largest = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        int32_t bits = (int32_t)(load_word(x + i) & 0x7FFFFFFF);
        largest = bits > largest ? bits : largest;
    }
    float value;
    memcpy(&value, &largest, sizeof value);
    return value;
}

static ALWAYS_INLINE void quantize_block(left_block *to, const float *x, ptrdiff_t block,
                                         const encoding e) {
    const int parts = parts_per_word(e), per_word = rows_per_unit(e);
    float largest = largest_magnitude(x, block), factor = 127 / largest;
    to->scale = largest <= FLT_MAX ? largest / 127 : NAN;
    to->minus_sum = 0;
    memset(to->words, 0, (size_t)block * sizeof(int16_t));
    if (!(largest <= FLT_MAX && factor <= FLT_MAX)) return;

    int32_t sum = 0;
    for (ptrdiff_t first = 0; first < block; first += SHORTEST_INTEGER_BLOCK) {
        float rounded[SHORTEST_INTEGER_BLOCK];
        int16_t pairs[SHORTEST_INTEGER_BLOCK];
        int8_t quads[SHORTEST_INTEGER_BLOCK];
        UNROLLED
        for (int i = 0; i < SHORTEST_INTEGER_BLOCK; i += LANES) {
            /* Adding this rounds to even, and leaves the integer in the lowest bits. */
            vec scaled = vec_mul(vec_load(x + first + i), vec_splat(factor));
            vec_store(rounded + i, vec_add(scaled, vec_splat(0x1.8p23F)));
        }
        UNROLLED
        for (int i = 0; i < SHORTEST_INTEGER_BLOCK; i++) {
            int place =
                i / per_word * per_word + i % parts * terms_per_part(e) + i % per_word / parts;
            pairs[place] = (int16_t)load_word(rounded + i);
            quads[place] = (int8_t)pairs[place];
        }
        for (int i = 0; i < SHORTEST_INTEGER_BLOCK; i++) sum += pairs[i];
        uint32_t *words = to->words + first / terms_per_part(e);
        has_quads(e) ? memcpy(words, quads, sizeof quads) : memcpy(words, pairs, sizeof pairs);
    }
    to->minus_sum = (float)-sum;
}

static void quantize(const block_product *p, const float *rows) {
    const ptrdiff_t block = p->right->block;
    char *to = p->left;
    for (ptrdiff_t first = 0; first < p->depth; first += block)
        for (ptrdiff_t r = 0; r < p->rows; r++, to += left_block_bytes(block)) {
            const float *x = rows + r * p->depth + first;
            float padded[LONGEST_INTEGER_BLOCK];
            if (p->depth - first < block) {
                memset(padded, 0, sizeof padded);
                x = memcpy(padded, x, (size_t)(p->depth - first) * sizeof(float));
            }
            p->right->values.encoding == BYTES
                ? quantize_block((left_block *)to, x, block, BYTES)
                : quantize_block((left_block *)to, x, block, NIBBLES);
        }
}

#define EACH_ROW UNROLLED for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
#define EACH_SUM EACH_ROW EACH_VECTOR

/* One block of one panel, and of some rows that lie `apart` bytes from each other. */
typedef struct block_tile {
    const char *codes, *left;
    ptrdiff_t words, apart;
    block_factors factors;
} block_tile;

static inline const left_block *left_of(const block_tile *t, int row) {
    return (const left_block *)(t->left + row * t->apart);
}

static ALWAYS_INLINE void dot_words(vec_bits dots[][PANEL_VECTORS], const block_tile *t,
                                    ptrdiff_t word, ptrdiff_t end, const int rows,
                                    const encoding e) {
    const int parts = parts_per_word(e);
    const vec_bits mask = code_mask(e);
    EACH_SUM dots[r][v] = bits_splat(0);
    do {
        vec_bits words[PANEL_VECTORS], codes[PANEL_VECTORS];
        EACH_VECTOR words[v] = load_words(t->codes, word * PANEL_WIDTH + v * LANES);
        UNROLLED
        for (int part = 0; part < parts; part++) {
            EACH_VECTOR codes[v] = part_of(words[v], part, mask, e);
            EACH_ROW {
                vec_bits x = bits_load_splat(left_of(t, r)->words + word * parts + part);
                EACH_VECTOR dots[r][v] = has_quads(e) ? add_quads(dots[r][v], codes[v], x)
                                                      : pairs_dot(dots[r][v], codes[v], x);
            }
        }
    } while (++word < end);
    if (has_quads(e)) EACH_SUM dots[r][v] = settled(dots[r][v]);
}

static ALWAYS_INLINE void multiply_tile(float sums[][PANEL_WIDTH], const block_tile *t,
                                        const int rows, const encoding e) {
    const bool settles = has_quads(e) && WORDS_PER_SETTLING;
    const ptrdiff_t step = settles ? fewer(t->words, WORDS_PER_SETTLING) : t->words;
    vec_bits dots[TALL_TILE][PANEL_VECTORS], more[TALL_TILE][PANEL_VECTORS];
    dot_words(dots, t, 0, step, rows, e);
    for (ptrdiff_t word = step; settles && word < t->words; word += step) {
        dot_words(more, t, word, word + step, rows, e);
        EACH_SUM dots[r][v] = bits_add(dots[r][v], more[r][v]);
    }
    EACH_ROW {
        vec scale = vec_load_splat(&left_of(t, r)->scale),
            minus_sum = vec_load_splat(&left_of(t, r)->minus_sum);
        EACH_VECTOR {
            vec dot = vec_madd(t->factors.zero_points[v], minus_sum, vec_from_integers(dots[r][v]));
            float *sum = sums[r] + v * LANES;
            vec_store(sum, vec_madd(dot, vec_mul(t->factors.scales[v], scale), vec_load(sum)));
        }
    }
}

/* Some rows, by the panel at a column and up to STREAMS - 1 more, `apart` columns from each other.
 */
typedef struct streams {
    ptrdiff_t first_row, rows, column, apart;
    float sums[STREAMS][ROWS_AT_ONCE][PANEL_WIDTH];
} streams;

static ALWAYS_INLINE void multiply_streams(streams *s, const block_product *p, const encoding e) {
    const narrow_matrix right = *p->right;
    const ptrdiff_t rows = s->rows;
    block_tile t = {.words = right.block / rows_per_unit(e), left_block_bytes(right.block)};
    for (ptrdiff_t block = 0; block * right.block < p->depth; block++) {
        const char *left = (const char *)p->left + (block * p->rows + s->first_row) * t.apart;
        for (ptrdiff_t column = s->column, i = 0; column < p->end_column; column += s->apart, i++) {
            load_factors(&t.factors, p->right, column, block);
            t.codes = panel_at(&right.values, column) + block * t.words * PANEL_WIDTH * 4;
            t.left = left;
            ptrdiff_t row = 0;
            for (; row + TALL_TILE <= rows; row += TALL_TILE, t.left += TALL_TILE * t.apart)
                multiply_tile(s->sums[i] + row, &t, TALL_TILE, e);
            for (; row < rows; row++, t.left += t.apart) multiply_tile(s->sums[i] + row, &t, 1, e);
        }
    }
}

static void multiply(const block_product *p) {
    const ptrdiff_t panels = (p->end_column - p->first_column + PANEL_WIDTH - 1) / PANEL_WIDTH;
    streams s;
    s.apart = (panels + STREAMS - 1) / STREAMS * PANEL_WIDTH;
    for (s.column = p->first_column; s.column < p->first_column + s.apart; s.column += PANEL_WIDTH)
        for (s.first_row = 0; s.first_row < p->rows; s.first_row += s.rows) {
            s.rows = fewer(p->rows - s.first_row, ROWS_AT_ONCE);
            for (int i = 0; i < STREAMS; i++)
                memset(s.sums[i], 0, (size_t)s.rows * sizeof s.sums[i][0]);
            p->right->values.encoding == BYTES ? multiply_streams(&s, p, BYTES)
                                               : multiply_streams(&s, p, NIBBLES);
            for (ptrdiff_t column = s.column, i = 0; column < p->end_column;
                 column += s.apart, i++) {
                epilogue finish = epilogue_at(p->finish, s.first_row, column);
                KERNEL_TABLE(product).store(&finish, p->out + s.first_row * p->out_stride + column,
                                            p->out_stride, s.sums[i][0], s.rows,
                                            fewer(p->end_column - column, PANEL_WIDTH));
            }
        }
}

const blocks_kernels QUADS_TABLE(blocks) = {quantize, multiply};
