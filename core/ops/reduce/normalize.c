#include "ops/reduce/normalize.h"

#include "kernel_set.h"
#include "kernels/math.h"
#include "kernels/reduce.h"
#include "ops/axis.h"
#include "ops/walk.h"

#include <isotensor/layers.h>
#include <isotensor/reductions.h>
#include <isotensor/transformer.h>
#include <math.h>

enum { MAX_BAND_LINES = 256, SHORT_LINE = 32, TURNED_LINES = 64 };

/* A few lines, one per row of the grids, that stay in cache through several passes. */
typedef struct band {
    const kernel_set *kernels;
    grid to, from;
    ptrdiff_t count, length;
} band;

static void reduce_band(const band *b, total_kind kind, float *to, grid from) {
    b->kernels->reduce->reduce(
        kind, to, &(lines){from.data, b->count, from.row, b->length, .spacing = from.column});
}

/* Fills the band from each element of `from` and its line's number. */
static void combine_band(const band *b, formula f, grid from, float *per_line) {
    b->kernels->element->combine(f, (grid[]){b->to, from, {per_line, 1, 0}}, b->count, b->length);
}

static void sum_exponentials(const band *b, float *peaks, float *sums) {
    reduce_band(b, TOTAL_PEAK, peaks, b->from);
    combine_band(b, FORMULA_EXP_OF_DIFFERENCE, b->from, peaks);
    reduce_band(b, TOTAL_SUM, sums, b->to);
}

static void softmax_band(const band *b) {
    float peaks[MAX_BAND_LINES], sums[MAX_BAND_LINES];
    sum_exponentials(b, peaks, sums);
    for (ptrdiff_t i = 0; i < b->count; i++) sums[i] = 1 / sums[i];
    combine_band(b, FORMULA_MUL, b->to, sums);
}

static void log_softmax_band(const band *b) {
    float peaks[MAX_BAND_LINES], sums[MAX_BAND_LINES];
    sum_exponentials(b, peaks, sums);
    b->kernels->math->map(&(mapping){.function = MAP_LOG}, sums, 0, sums, 0, 1, b->count);
    combine_band(b, FORMULA_SUB, b->from, peaks);
    combine_band(b, FORMULA_SUB, b->to, sums);
}

static void normalize_band(const band *b) {
    const float least_norm = 1e-12F;
    float norms[MAX_BAND_LINES];
    reduce_band(b, TOTAL_SQUARES, norms, b->from);
    for (ptrdiff_t i = 0; i < b->count; i++) {
        float norm = sqrtf(norms[i]);
        norms[i] = norm < least_norm ? least_norm : norm;
    }
    combine_band(b, FORMULA_DIV, b->from, norms);
}

/* A vector operand as the same row for every line, or `absent` where it is left out. */
static grid each_line(const iso_tensor *t, float *absent) {
    return t ? (grid){t->data, 0, t->strides[0]} : (grid){absent, 0, 0};
}

static void layer_norm_band(const band *b, const call *c) {
    float numbers[MAX_BAND_LINES], length = (float)b->length, eps = *(const float *)c->params;
    grid centred = b->from;
    if (c->operation == &iso_layer_norm_op) {
        reduce_band(b, TOTAL_SUM, numbers, b->from);
        for (ptrdiff_t i = 0; i < b->count; i++) numbers[i] /= length;
        combine_band(b, FORMULA_SUB, b->from, numbers);
        centred = b->to;
    }
    reduce_band(b, TOTAL_SQUARES, numbers, centred);
    for (ptrdiff_t i = 0; i < b->count; i++) numbers[i] = 1 / sqrtf(numbers[i] / length + eps);
    combine_band(b, FORMULA_MUL, centred, numbers);
    if (!c->in[1] && !c->in[2]) return;
    grid at[] = {b->to, b->to, each_line(c->in[1], &(float){1}),
                 each_line(c->in[2], &(float){-0.0F})};
    b->kernels->element->combine(FORMULA_MADD, at, b->count, b->length);
}

static void compute_band(const band *b, const call *c) {
    if (c->operation == &iso_softmax_op)
        softmax_band(b);
    else if (c->operation == &iso_log_softmax_op)
        log_softmax_band(b);
    else if (c->operation == &iso_normalize_op)
        normalize_band(b);
    else
        layer_norm_band(b, c);
}

/* Short lines fill vectors badly, so this works on a transposed copy of them. */
static void compute_turned(const band *b, const call *c) {
    float results[SHORT_LINE * TURNED_LINES], operands[SHORT_LINE * TURNED_LINES];
    band turned = {
        b->kernels, {results, 1, TURNED_LINES}, {operands, 1, TURNED_LINES}, .length = b->length};
    for (ptrdiff_t first = 0; first < b->count; first += TURNED_LINES) {
        grid to = b->to, from = b->from;
        to.data += first * to.row;
        from.data += first * from.row;
        turned.count = smaller(b->count - first, TURNED_LINES);
        b->kernels->element->copy((grid[]){turned.from, from}, turned.count, b->length);
        compute_band(&turned, c);
        b->kernels->element->copy((grid[]){to, turned.to}, turned.count, b->length);
    }
}

static void visit_lines(const call *c, const area *t, const void *job) {
    int axis = *(const int *)job;
    for (ptrdiff_t r = 0; r < t->rows; r++) {
        band b = {c->kernels,
                  {f32_at(t->at[0], r, 0), t->at[0].column, c->out.strides[axis]},
                  {f32_at(t->at[1], r, 0), t->at[1].column, c->in[0]->strides[axis]},
                  t->columns,
                  (ptrdiff_t)c->out.shape.at[axis]};
        if (b.length <= SHORT_LINE && b.to.column == 1 && b.count > b.length)
            compute_turned(&b, c);
        else
            compute_band(&b, c);
    }
}

static iso_problem *normalize_lines(const call *c) {
    /* The norms that take weights work on the last axis. */
    int axis = from_start(c->in[0], c->count > 1 ? -1 : *(const int *)c->params);
    iso_tensor to = line_starts(&c->out, axis), from = line_starts(c->in[0], axis);
    ptrdiff_t length = (ptrdiff_t)c->out.shape.at[axis];
    /* Enough lines for two vectors of sums; more where they are short or lie side by side. */
    ptrdiff_t least = c->out.strides[axis] == 1 ? 2 * larger(c->kernels->lanes, 4) : 128;
    ptrdiff_t size = smaller(round_up(4096 / length + 1, least), MAX_BAND_LINES);
    iso_walk(c, (walk){{&to, &from}, visit_lines, &axis, saturating_mul(length, 8), size});
    return NULL;
}

/* The result has the first operand's shape and order in memory, and may take its place. */
static void follow_operand(call *c) {
    c->out.shape = c->in[0]->shape;
    c->has_strides = true;
    iso_set_layout_like(&c->out, c->in[0]);
    c->needs_f32 = OPERAND(c->count) - 1;
    /* The logarithm reads its operand again after the exponentials. */
    if (c->operation != &iso_log_softmax_op) c->may_overwrite = OPERAND(0);
}

static iso_problem *along_axis_rule(call *c) {
    follow_operand(c);
    return find_axis(c, *(const int *)c->params, &(int){0});
}

const operation iso_softmax_op = {"softmax", sizeof(int), .rule = along_axis_rule,
                                  .compute = normalize_lines};
const operation iso_log_softmax_op = {"log_softmax", sizeof(int), .rule = along_axis_rule,
                                      .compute = normalize_lines};
const operation iso_normalize_op = {"normalize", sizeof(int), .rule = along_axis_rule,
                                    .compute = normalize_lines};

static iso_tensor *along_axis(const operation *op, iso_tensor *t, int axis) {
    return iso_operate(op, &(int){from_start(t, axis)}, ISO_TENSORS(t));
}

iso_tensor *iso_softmax(iso_tensor *t, int axis) { return along_axis(&iso_softmax_op, t, axis); }

iso_tensor *iso_log_softmax(iso_tensor *t, int axis) {
    return along_axis(&iso_log_softmax_op, t, axis);
}

iso_tensor *iso_normalize(iso_tensor *t, int axis) {
    return along_axis(&iso_normalize_op, t, axis);
}

/* The rule of a norm. Its further operands are the last few of (mean, variance, weight, bias), and
 * each holds one number per place along the axis. */
static iso_problem *norm_rule(call *c, int given_axis, float eps) {
    static const char *const names[] = {"bias", "weight", "variance", "mean"};
    int axis = 0;
    iso_problem *problem = find_axis(c, given_axis, &axis);
    if (problem) return problem;
    if (!(eps >= 0)) return iso_refuse(c, ISO_INVALID_ARGUMENT, "eps must be 0 or more");
    follow_operand(c);
    iso_dims wanted = {1, {c->out.shape.at[axis]}};
    for (int i = 1; i < c->count; i++)
        if (c->in[i] && !iso_same_dims(&c->in[i]->shape, &wanted))
            return iso_refuse(c, ISO_SHAPE_MISMATCH, "the %s has shape %s, but input %s needs %s",
                              names[c->count - 1 - i], iso_dims_text(c->in[i]->shape).text,
                              iso_dims_text(c->out.shape).text, iso_dims_text(wanted).text);
    return NULL;
}

static iso_problem *layer_norm_rule(call *c) { return norm_rule(c, -1, *(const float *)c->params); }

const operation iso_layer_norm_op = {"layer_norm", sizeof(float), OPERAND(1) | OPERAND(2),
                                     .rule = layer_norm_rule, .compute = normalize_lines};

iso_tensor *iso_layer_norm(iso_tensor *x, iso_tensor *weight, iso_tensor *bias, float eps) {
    return iso_operate(&iso_layer_norm_op, &eps, ISO_TENSORS(x, weight, bias));
}

const operation iso_rms_norm_op = {"rms_norm", sizeof(float), OPERAND(1) | OPERAND(2),
                                   .rule = layer_norm_rule, .compute = normalize_lines};

iso_tensor *iso_rms_norm(iso_tensor *x, iso_tensor *weight, float eps) {
    return iso_operate(&iso_rms_norm_op, &eps, ISO_TENSORS(x, weight, ISO_NONE));
}

static iso_problem *batch_norm_rule(call *c) {
    const batch_norm_params *p = c->params;
    iso_problem *problem = norm_rule(c, p->axis, p->eps);
    if (!problem)
        c->shared_scratch_bytes = saturating_mul(shape_count(&c->in[1]->shape), 2 * sizeof(float));
    return problem;
}

static float number_at(const iso_tensor *t, ptrdiff_t index, float absent) {
    return t ? ((const float *)t->data)[index * t->strides[0]] : absent;
}

static void scale_and_activate(const call *c, const area *t, const void *job) {
    const mapping *activation = job;
    c->kernels->element->combine(FORMULA_MADD, t->at, t->rows, t->columns);
    if (activation->function != MAP_IDENTITY)
        c->kernels->element->map(activation, (grid[]){t->at[0], t->at[0]}, t->rows, t->columns);
}

static iso_problem *batch_norm(const call *c) {
    const batch_norm_params *p = c->params;
    ptrdiff_t channels = shape_count(&c->in[1]->shape);
    float *scales = c->shared_scratch, *shifts = scales + channels;
    for (ptrdiff_t i = 0; i < channels; i++) {
        scales[i] = number_at(c->in[3], i, 1) / sqrtf(number_at(c->in[2], i, 1) + p->eps);
        shifts[i] = number_at(c->in[4], i, 0) - number_at(c->in[1], i, 0) * scales[i];
    }
    iso_tensor scale = {.shape = c->out.shape, .data = scales};
    scale.strides[from_start(c->in[0], p->axis)] = 1;
    iso_tensor shift = scale;
    shift.data = shifts;
    iso_walk(
        c, (walk){{&c->out, c->in[0], &scale, &shift}, scale_and_activate, .job = &p->activation});
    return NULL;
}

const operation iso_batch_norm_op = {
    "batch_norm", sizeof(batch_norm_params), OPERAND(3) | OPERAND(4), batch_norm_rule,
    batch_norm,   .writes_slices = true,     .suits_any_length = true};

iso_tensor *iso_batch_norm(iso_tensor *x, iso_tensor *mean, iso_tensor *variance,
                           iso_tensor *weight, iso_tensor *bias, float eps) {
    batch_norm_params p = {iso_rank(x) == 3 ? 0 : 1, .eps = eps};
    return iso_operate(&iso_batch_norm_op, &p, ISO_TENSORS(x, mean, variance, weight, bias));
}
