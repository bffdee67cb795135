#include "ops/vision/pool.h"

#include "kernel_set.h"
#include "kernels/element.h"
#include "kernels/quantize.h"
#include "kernels/reduce.h"
#include "ops/vision/image_rows.h"

#include <isotensor/layers.h>

/* Up to this stride, it pays to pool a plane at every place, on vectors, and keep only some. */
enum { MAX_DENSE_STRIDE = 16 };

/* One side of a window: the taps that lie inside the input. */
typedef struct span {
    ptrdiff_t first, taps, gap;
    int64_t counted; /* by an average */
} span;

/* How many of a window's taps lie before `limit`. */
static int64_t taps_before(const pool_params *p, int side, int64_t start, int64_t limit) {
    int64_t taps = limit > start ? (limit - start - 1) / p->dilation[side] + 1 : 0;
    return taps < p->kernel[side] ? taps : p->kernel[side];
}

static span span_at(const call *c, int side, ptrdiff_t output) {
    const pool_params *p = c->params;
    int64_t extent = side_of(c->in[0], side);
    int64_t start = (int64_t)output * p->stride[side] - p->padding[side];
    int64_t skipped = taps_before(p, side, start, 0);
    int64_t taps = taps_before(p, side, start, extent) - skipped;
    return (span){taps ? (ptrdiff_t)(start + skipped * p->dilation[side]) : 0, (ptrdiff_t)taps,
                  taps > 1 ? p->dilation[side] : 0,
                  p->count_include_pad ? taps_before(p, side, start, extent + p->padding[2 + side])
                                       : taps};
}

static iso_problem *count_windows(const call *c, int side, int64_t *count) {
    const pool_params *p = c->params;
    int kernel = p->kernel[side], stride = p->stride[side], dilation = p->dilation[side];
    int before = p->padding[side], after = p->padding[2 + side];
    if (kernel < 1 || stride < 1 || dilation < 1)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "the %s must be 1 or more, not %d",
                          kernel < 1   ? "kernel"
                          : stride < 1 ? "stride"
                                       : "dilation",
                          kernel < 1   ? kernel
                          : stride < 1 ? stride
                                       : dilation);
    if (before < 0 || after < 0)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "the padding must be 0 or more, not %d",
                          before < 0 ? before : after);
    int64_t input_end = side_of(c->in[0], side) + before;
    int64_t reach = (int64_t)(kernel - 1) * dilation + 1;
    int64_t room = input_end + after - reach + (p->ceil_mode ? stride - 1 : 0);
    if (room < 0)
        return iso_refuse(c, ISO_SHAPE_MISMATCH, "a window of %lld does not fit shape %s",
                          (long long)reach, iso_dims_text(c->in[0]->shape).text);
    *count = room / stride + 1;
    if (p->ceil_mode && (*count - 1) * stride >= input_end) --*count;
    return NULL;
}

static iso_problem *pool_rule(call *c) {
    int64_t height = 0, width = 0;
    iso_problem *problem = iso_check_image(c);
    if (!problem) problem = count_windows(c, 0, &height);
    if (!problem) problem = count_windows(c, 1, &width);
    if (problem) return problem;
    if (c->operation == &iso_byte_max_pool_op)
        c->out.dtype = c->in[0]->dtype;
    else
        c->needs_f32 = OPERAND(0);
    if (iso_resize_result(c, height, width) == 1)
        c->worker_scratch_bytes = (ptrdiff_t)side_of(c->in[0], 1) * (ptrdiff_t)sizeof(float);
    c->shared_scratch_bytes = bytes_for(width, sizeof(span));
    return NULL;
}

/* Reduces `count` windows, each one element after the last. */
static void reduce_windows(const call *c, const image_row *row, const span *down,
                           const span *across, float *to, ptrdiff_t count) {
    const float *corner =
        (const float *)row->image + down->first * row->from_row + across->first * row->from_pixel;
    c->kernels->reduce->reduce(c->operation == &iso_max_pool_op ? TOTAL_MAX : TOTAL_SUM, to,
                               &(lines){corner, count, 1, down->taps * across->taps,
                                        across->gap * row->from_pixel, across->taps,
                                        down->gap * row->from_row});
}

/* How many windows of a plane, from `x` on, can be reduced together. */
static ptrdiff_t whole_windows(const call *c, ptrdiff_t x, ptrdiff_t width) {
    const pool_params *p = c->params;
    const span *spans = c->shared_scratch;
    if (p->stride[1] > MAX_DENSE_STRIDE || spans[x].taps != p->kernel[1]) return 1;
    while (spans[width - 1].taps != p->kernel[1]) width--;
    return width - x;
}

static void pool_row(const call *c, const image_row *row) {
    const pool_params *p = c->params;
    const span *spans = c->shared_scratch;
    span down = span_at(c, 0, row->y);
    ptrdiff_t width = (ptrdiff_t)side_of(&c->out, 1);
    for (ptrdiff_t x = 0, pixels = 1; x < width; x += pixels) {
        float divisor = (float)(down.counted * spans[x].counted);
        grid to = {(float *)row->to + x * row->to_pixel, 1, row->to_pixel};
        grid at[] = {to, to, {&divisor, 0, 0}};
        if (row->channels > 1) {
            reduce_windows(c, row, &down, &spans[x], to.data, row->channels);
        } else {
            pixels = whole_windows(c, x, width);
            if (pixels > 1) at[1] = (grid){row->scratch, 0, p->stride[1]};
            reduce_windows(c, row, &down, &spans[x], at[1].data, (pixels - 1) * p->stride[1] + 1);
        }
        if (c->operation == &iso_avg_pool_op)
            c->kernels->element->combine(FORMULA_DIV, at, row->channels, pixels);
        else if (pixels > 1)
            c->kernels->element->copy(at, 1, pixels);
    }
}

static void pool_byte_row(const call *c, const image_row *row) {
    const span *spans = c->shared_scratch, down = span_at(c, 0, row->y);
    const uint8_t *line = (const uint8_t *)row->image + down.first * row->from_row;
    for (ptrdiff_t x = 0; x < side_of(&c->out, 1); x++)
        c->kernels->quantize->largest(
            (uint8_t *)row->to + x * row->to_pixel, line + spans[x].first * row->from_pixel,
            row->channels, (ptrdiff_t[]){down.taps, spans[x].taps},
            (ptrdiff_t[]){down.gap * row->from_row, spans[x].gap * row->from_pixel},
            c->out.dtype == ISO_I8 ? 0x80 : 0);
}

static iso_problem *pool(const call *c) {
    const pool_params *p = c->params;
    span *spans = c->shared_scratch;
    for (ptrdiff_t x = 0; x < side_of(&c->out, 1); x++) spans[x] = span_at(c, 1, x);
    iso_make_rows(c, saturating_mul(p->kernel[0], p->kernel[1]),
                  c->out.dtype == ISO_F32 ? pool_row : pool_byte_row);
    return NULL;
}

const operation iso_max_pool_op = {"max_pool2d", sizeof(pool_params), .rule = pool_rule,
                                   .compute = pool, .writes_slices = true};
const operation iso_avg_pool_op = {"avg_pool2d", sizeof(pool_params), .rule = pool_rule,
                                   .compute = pool, .writes_slices = true};
const operation iso_byte_max_pool_op = {"byte_max_pool2d", sizeof(pool_params), .rule = pool_rule,
                                        .compute = pool, .any_type = OPERAND(0)};

static iso_tensor *pool_squares(const operation *op, iso_tensor *t, int kernel, int stride,
                                int padding) {
    pool_params p = {{kernel, kernel},
                     {stride, stride},
                     {1, 1},
                     {padding, padding, padding, padding},
                     .count_include_pad = true};
    return iso_operate(op, &p, ISO_TENSORS(t));
}

iso_tensor *iso_max_pool2d(iso_tensor *t, int kernel) {
    return iso_max_pool2d_with(t, kernel, kernel, 0);
}

iso_tensor *iso_max_pool2d_with(iso_tensor *t, int kernel, int stride, int padding) {
    return pool_squares(&iso_max_pool_op, t, kernel, stride, padding);
}

iso_tensor *iso_avg_pool2d(iso_tensor *t, int kernel, int stride, int padding) {
    return pool_squares(&iso_avg_pool_op, t, kernel, stride, padding);
}
