#include "kernels/blocks.h"

#include "integer_vector.h"
#include "kernels/epilogue.h"
#include "kernels/panels.h"

#include <float.h>
#include <stdalign.h>

extern const narrow_kernels KERNEL_TABLE(narrow);
extern const product_kernels KERNEL_TABLE(product);

enum { TALL_TILE = 4, USUAL_BLOCK = 32 };

/* The rows that are left over are multiplied one by one, while the codes are in cache. */
static inline ptrdiff_t tile_height(const block_product *p, ptrdiff_t row) {
    return p->rows - row >= TALL_TILE ? TALL_TILE : 1;
}

/* A word of codes is split into parts, each of which meets one word of the left row. Part p holds
 * every code whose place is p, modulo the number of parts: four as bytes, or two as 16 bits. */
static inline bool has_quads(encoding e) {
#if defined(__wasm__) && !defined(QUADS_HAVE_PAIRS)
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
/* The sums stay in 16 bits for as long as they can: 16 terms of at most 15 * 127 in each half.
 * Settling adds the two halves. */
enum { WORDS_PER_SETTLING = 4 };
static inline vec_bits add_quads(vec_bits sum, vec_bits codes, vec_bits left) {
    return pairs_add(sum, quads_to_pairs(codes, left));
}
static inline vec_bits settled(vec_bits sum, vec_bits ones) {
    return pairs_dot(bits_splat(0), sum, ones);
}
#else
enum { WORDS_PER_SETTLING = 0 };
#define add_quads quads_dot_small
static inline vec_bits settled(vec_bits sum, vec_bits ones) { return (void)ones, sum; }
#endif

/* Keeps a sum in its register. Compilers would regroup the additions, and then run out of
 * registers. */
static inline vec_bits pinned(vec_bits sum) {
#if defined(__x86_64__) && LANES > 1 && !defined(ISO_SIMDE)
    __asm__("" : "+v"(sum));
#elif defined(__wasm__)
    __asm__ volatile("" : "+r"(sum));
#endif
    return sum;
}

/* wasm has constant offsets in its loads, but LLVM uses them only from a pointer like this. */
static inline const char *hidden(const char *pointer) {
#ifdef __wasm__
    __asm__ volatile("" : "+r"(pointer));
#endif
    return pointer;
}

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
    for (ptrdiff_t row = 0; row < p->rows; row += tile_height(p, row))
        for (ptrdiff_t first = 0; first < p->depth; first += block)
            for (ptrdiff_t r = row; r < row + tile_height(p, row);
                 r++, to += left_block_bytes(block)) {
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

/* Something that is read for each block of each stream. The strides are in bytes. */
typedef struct by_block {
    const char *data;
    ptrdiff_t block_stride, stream_stride;
} by_block;

/* A few rows, by one panel from each of up to STREAMS parts of the columns. */
typedef struct tile {
    alignas(VECTOR_BYTES) float sums[STREAMS][TALL_TILE][PANEL_WIDTH];
    const char *left;
    ptrdiff_t streams, blocks, block;
    by_block codes, scales, zero_points;
} tile;

static ALWAYS_INLINE const left_block *left_of(const char *left, int row, ptrdiff_t block) {
    return (const left_block *)(left + row * left_block_bytes(block));
}

static ALWAYS_INLINE void add_word(vec_bits dots[][PANEL_VECTORS], const char *codes,
                                   const char *left, vec_bits mask, const int rows,
                                   const ptrdiff_t block, const encoding e) {
    const int parts = parts_per_word(e);
    vec_bits words[PANEL_VECTORS], part_codes[PANEL_VECTORS];
    if (rows == 1) fetch_ahead(codes, PANEL_WIDTH * sizeof(uint32_t));
    EACH_VECTOR words[v] = load_words(codes, v * LANES);
    UNROLLED
    for (int part = 0; part < parts; part++) {
        EACH_VECTOR part_codes[v] = part_of(words[v], part, mask, e);
        EACH_ROW {
            const uint32_t *words_of_row = left_of(left, r, block)->words;
            vec_bits x = bits_load_splat(words_of_row + part);
            EACH_VECTOR dots[r][v] = pinned(has_quads(e) ? add_quads(dots[r][v], part_codes[v], x)
                                                         : pairs_dot(dots[r][v], part_codes[v], x));
        }
    }
}

/* The dot products of one block. */
static ALWAYS_INLINE void dot_block(vec_bits dots[][PANEL_VECTORS], const char *codes,
                                    const char *left, vec_bits mask, const int rows,
                                    const ptrdiff_t block, const encoding e) {
    const ptrdiff_t words = (ptrdiff_t)((size_t)block / (size_t)rows_per_unit(e));
    const bool settles = has_quads(e) && WORDS_PER_SETTLING > 0;
    const ptrdiff_t step = settles ? fewer(words, WORDS_PER_SETTLING) : words;
    EACH_SUM dots[r][v] = bits_splat(0);
    ptrdiff_t word = 0;
    do {
        vec_bits some[TALL_TILE][PANEL_VECTORS];
        EACH_SUM some[r][v] = bits_splat(0);
        const ptrdiff_t end = word + step;
        do {
            add_word(some, codes, left, mask, rows, block, e);
            codes += PANEL_WIDTH * sizeof(uint32_t);
            left += parts_per_word(e) * sizeof(uint32_t);
        } while (++word < end);
        const vec_bits ones = bits_constant(0x00010001);
        EACH_SUM dots[r][v] =
            bits_add(dots[r][v], settles ? settled(some[r][v], ones) : some[r][v]);
    } while (settles && word < words);
}

static ALWAYS_INLINE void multiply_tile(tile *t, const int rows, const ptrdiff_t block,
                                        const encoding e) {
    const vec_bits mask = code_mask(e);
    const char *left = t->left;
    for (ptrdiff_t b = 0; b < t->blocks; b++, left += rows * left_block_bytes(block)) {
        const char *codes = t->codes.data + b * t->codes.block_stride,
                   *scales = t->scales.data + b * t->scales.block_stride,
                   *zero_points = t->zero_points.data + b * t->zero_points.block_stride;
        ptrdiff_t s = 0;
        do {
            vec_bits dots[TALL_TILE][PANEL_VECTORS];
            left = hidden(left);
            if (rows == 1) fetch_ahead(scales, PANEL_WIDTH * sizeof(float));
            dot_block(dots, hidden(codes), left, mask, rows, block, e);
            EACH_SUM {
                const left_block *x = left_of(left, r, block);
                vec dot = vec_madd(load_floats(zero_points, v * LANES, FLOAT32S),
                                   vec_load_splat(&x->minus_sum), vec_from_integers(dots[r][v]));
                vec scale =
                    vec_mul(load_floats(scales, v * LANES, FLOAT32S), vec_load_splat(&x->scale));
                float *sum = t->sums[s][r] + v * LANES;
                vec_store(sum, vec_madd(dot, scale, vec_load(sum)));
            }
            codes += t->codes.stream_stride;
            scales += t->scales.stream_stride;
            zero_points += t->zero_points.stream_stride;
        } while (++s < t->streams);
    }
}

/* Knowing the block lets a compiler unroll it, so the usual one has tiles of its own. */
#define DEFINE_TILE(name, rows, block, e)                                                          \
    static NEVER_INLINE void name(tile *t) { multiply_tile(t, rows, block, e); }
DEFINE_TILE(row_of_bytes, 1, t->block, BYTES)
DEFINE_TILE(tall_bytes, TALL_TILE, t->block, BYTES)
DEFINE_TILE(row_of_nibbles, 1, t->block, NIBBLES)
DEFINE_TILE(tall_nibbles, TALL_TILE, t->block, NIBBLES)
DEFINE_TILE(usual_row, 1, USUAL_BLOCK, NIBBLES)
DEFINE_TILE(usual_tall, TALL_TILE, USUAL_BLOCK, NIBBLES)

static void (*const tiles[][2])(tile *t) = {
    {row_of_bytes, tall_bytes}, {row_of_nibbles, tall_nibbles}, {usual_row, usual_tall}};

/* The tile's scales or zero points as float32: where they lie, or else widened into the scratch. */
static by_block factors(const tile *t, const packed_matrix *m, ptrdiff_t column, ptrdiff_t apart,
                        float *scratch) {
    const ptrdiff_t row_bytes = PANEL_WIDTH * sizeof(float);
    if (m->encoding == FLOAT32S)
        return (by_block){panel_at(m, column), row_bytes, apart * m->column_bytes};
    for (ptrdiff_t s = 0; s < t->streams; s++)
        KERNEL_TABLE(narrow).widen_factors(scratch + s * t->blocks * PANEL_WIDTH, m,
                                           column + s * apart, 0, t->blocks);
    return (by_block){(const char *)scratch, row_bytes, t->blocks * row_bytes};
}

static void multiply(const block_product *p) {
    const narrow_matrix *right = p->right;
    const encoding e = right->values.encoding;
    const ptrdiff_t columns = p->end_column - p->first_column,
                    apart = ((columns - 1) / (STREAMS * PANEL_WIDTH) + 1) * PANEL_WIDTH;
    alignas(VECTOR_BYTES) float common_zero_point[PANEL_WIDTH];
    EACH_VECTOR vec_store(common_zero_point + v * LANES, vec_splat(right->zero_point));
    tile t;
    t.block = right->block;
    t.blocks = (p->depth - 1) / t.block + 1;
    t.zero_points = (by_block){(const char *)common_zero_point, 0, 0};

    for (ptrdiff_t column = p->first_column; column < p->first_column + apart;
         column += PANEL_WIDTH) {
        t.streams = (p->end_column - column - 1) / apart + 1;
        t.codes = (by_block){panel_at(&right->values, column),
                             t.block * element_bits(e) / 8 * PANEL_WIDTH,
                             apart * right->values.column_bytes};
        t.scales = factors(&t, &right->scales, column, apart, p->scratch);
        if (right->zero_points.data)
            t.zero_points = factors(&t, &right->zero_points, column, apart,
                                    p->scratch + STREAMS * t.blocks * PANEL_WIDTH);
        for (ptrdiff_t row = 0, rows; row < p->rows; row += rows) {
            rows = tile_height(p, row);
            t.left = (const char *)p->left + row * t.blocks * left_block_bytes(t.block);
            memset(t.sums, 0, sizeof t.sums);
            tiles[e == BYTES ? 0 : t.block == USUAL_BLOCK ? 2 : 1][rows > 1](&t);
            for (ptrdiff_t s = 0, at = column; s < t.streams; s++, at += apart) {
                epilogue finish = epilogue_at(p->finish, row, at);
                KERNEL_TABLE(product).store(&finish, p->out + row * p->out_stride + at,
                                            p->out_stride, t.sums[s][0], rows,
                                            fewer(p->end_column - at, PANEL_WIDTH));
            }
        }
    }
}

const blocks_kernels QUADS_TABLE(blocks) = {quantize, multiply};
