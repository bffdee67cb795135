/* Transformed weights would take eight times the memory. So each band transforms them again, a row
 * of points at a time, and uses them while they are in L1. */
#include "ops/conv/integer_winograd.h"

#include "kernels/integer_winograd.h"

enum {
    POINTS = INTEGER_PATCH * INTEGER_PATCH,
    PIECE_CHANNELS = 128,
    /* Added to strides that would often be a multiple of the page size, and so share cache sets. */
    SKEW = 32
};

ptrdiff_t iso_integer_winograd_lines(const conv_shape *s) {
    enum { PATCHES = 24 }; /* enough to repay transforming the weights, yet fit L2 */
    return divide_up(PATCHES, divide_up(s->output[1], INTEGER_TILE)) * INTEGER_TILE;
}

/* Strides count elements. The scratch has the weights first, and the rest at these bytes. */
typedef struct arrangement {
    ptrdiff_t width, across, patches;
    ptrdiff_t point_stride, patch_stride, weights_stride;
    ptrdiff_t inputs, products, sums, rows, end;
} arrangement;

static ptrdiff_t after(ptrdiff_t start, ptrdiff_t count, ptrdiff_t bytes) {
    return iso_aligned_bytes(saturating_add(start, saturating_mul(count, bytes)));
}

static arrangement arrange(const kernel_set *k, const conv_shape *s, ptrdiff_t lines) {
    arrangement a = {integer_panel_width(k), .across = divide_up(s->output[1], INTEGER_TILE)};
    const ptrdiff_t panel_sums = a.width * (ptrdiff_t)sizeof(int32_t);
    a.patches = divide_up(lines, INTEGER_TILE) * a.across;
    a.point_stride = round_up(s->channels, a.width);
    a.patch_stride = POINTS * a.point_stride + SKEW;
    a.weights_stride = smaller(s->channels, PIECE_CHANNELS) * a.width + SKEW;
    a.inputs = after(0, INTEGER_PATCH * a.weights_stride, sizeof(int16_t));
    a.products = after(a.inputs, a.patches, a.patch_stride * (ptrdiff_t)sizeof(int16_t));
    a.sums = after(a.products, a.patches, POINTS * panel_sums);
    a.rows = after(a.sums, a.across, panel_sums * INTEGER_TILE * INTEGER_TILE);
    a.end = after(a.rows, a.patches, sizeof(char *));
    return a;
}

ptrdiff_t iso_integer_winograd_bytes(const kernel_set *k, const conv_shape *s, ptrdiff_t lines) {
    return arrange(k, s, lines).end;
}

static void transform_inputs(const kernel_set *k, const arrangement *a, const staged_lines *in,
                             ptrdiff_t channels, char *scratch) {
    const char **rows = (const char **)(scratch + a->rows);
    for (ptrdiff_t patch = 0; patch < a->patches; patch++) {
        int16_t *to = (int16_t *)(scratch + a->inputs) + patch * a->patch_stride;
        const ptrdiff_t corner = patch / a->across * in->line_stride + patch % a->across * channels;
        k->integer_winograd->transform_input(
            to, a->point_stride, in->values + corner * INTEGER_TILE, in->line_stride, channels);
        rows[patch] = (const char *)to;
    }
}

static void multiply_panel(const integer_layer *layer, const arrangement *a, ptrdiff_t channels,
                           ptrdiff_t column, char *scratch) {
    const kernel_set *k = layer->call->kernels;
    const packed_integers *w = layer->weights;
    const int8_t *panel = (const int8_t *)packed_panel(w, column);
    int16_t *weights = (int16_t *)scratch;
    const ptrdiff_t next_bytes = column + a->width < w->columns ? a->width * w->column_bytes : 0;
    integer_product p = {WIDE_FORM,
                         (const char **)(scratch + a->rows),
                         a->patches,
                         .segment_offsets = &(ptrdiff_t){0},
                         .segment_count = 1,
                         .panel_count = 1,
                         .sums_stride = POINTS * a->width,
                         .next = packed_panel(w, column + a->width),
                         .next_bytes = next_bytes / (POINTS * divide_up(channels, PIECE_CHANNELS))};
    for (ptrdiff_t first = 0; first < channels; first += PIECE_CHANNELS) {
        const ptrdiff_t count = smaller(PIECE_CHANNELS, channels - first);
        p.segment_words = count / 2;
        p.resumes = first > 0;
        for (int point = 0; point < POINTS; point++, p.next += p.next_bytes) {
            if (point % INTEGER_PATCH == 0)
                k->integer_winograd->transform_weights(
                    weights, a->weights_stride, panel + first * a->width, channels * a->width,
                    count * a->width, point / INTEGER_PATCH);
            p.offset = (point * a->point_stride + first) * (ptrdiff_t)sizeof(int16_t);
            p.panels = (const char *)(weights + point % INTEGER_PATCH * a->weights_stride);
            p.sums = (int32_t *)(scratch + a->products) + point * a->width;
            k->integer_product->multiply(&p);
        }
    }
}

static void finish_panel(const integer_layer *layer, const arrangement *a, const conv_shape *s,
                         const staged_lines *in, ptrdiff_t column, char *scratch) {
    const int32_t *products = (const int32_t *)(scratch + a->products);
    int32_t *sums = (int32_t *)(scratch + a->sums);
    const ptrdiff_t tile_stride = INTEGER_TILE * a->width, line_stride = a->across * tile_stride;
    for (ptrdiff_t y = 0; y < in->lines; y++) {
        for (ptrdiff_t x = 0; y % INTEGER_TILE == 0 && x < a->across;
             x++, products += POINTS * a->width)
            layer->call->kernels->integer_winograd->transform_output(sums + x * tile_stride,
                                                                     line_stride, products);
        const rescaling line = {sums + y % INTEGER_TILE * line_stride, a->width, s->output[1],
                                .columns = smaller(a->width, s->outputs - column)};
        iso_finish_integers(layer, line, in->first_pixel + y * s->output[1], column, column);
    }
}

void iso_integer_winograd(const integer_layer *layer, const conv_shape *s, const staged_lines *in,
                          block b, char *scratch) {
    const arrangement a = arrange(layer->call->kernels, s, in->lines);
    if (!b.repeats_rows) transform_inputs(layer->call->kernels, &a, in, s->channels, scratch);
    for (ptrdiff_t column = b.first_column; column < b.end_column; column += a.width) {
        multiply_panel(layer, &a, s->channels, column, scratch);
        finish_panel(layer, &a, s, in, column, scratch);
    }
}
