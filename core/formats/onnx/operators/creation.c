/* Operators that make a tensor from shapes and counts. */
#include "formats/onnx/operators/scalar.h"
#include "formats/onnx/step.h"

#include <math.h>

/* Its params are the count. Operands: the start and the step, which tie it to their trace. */
static iso_problem *range_rule(call *c) {
    c->out.dtype = c->in[0]->dtype;
    c->out.shape = ISO_DIMS(*(const int64_t *)c->params);
    return NULL;
}

static iso_problem *fill_range(const call *c) {
    const scalar start = load_scalar(c->in[0], 0), delta = load_scalar(c->in[1], 0);
    for (ptrdiff_t i = 0; i < c->out.shape.at[0]; i++) {
        scalar x;
        if (c->out.dtype == ISO_I64)
            x.integer = (int64_t)((uint64_t)start.integer + (uint64_t)i * (uint64_t)delta.integer);
        else
            x.real = start.real + (float)i * delta.real;
        store_scalar(&c->out, i, x);
    }
    return NULL;
}

static const operation range_op = {
    .name = "range", .params_size = sizeof(int64_t), .rule = range_rule, .compute = fill_range};

iso_tensor *iso_onnx_count_from(const step *s, int64_t start, int64_t count) {
    return iso_operate(&range_op, &count,
                       ISO_TENSORS(iso_step_constant(s, integer_scalar(start)), integer_scalar(1)));
}

int64_t iso_onnx_steps_between(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? start >= limit : start <= limit) return 0;
    const uint64_t forward = (uint64_t)limit - (uint64_t)start;
    const uint64_t steps =
        delta > 0 ? (forward - 1) / (uint64_t)delta : (0 - forward - 1) / (0 - (uint64_t)delta);
    return steps < INT64_MAX ? (int64_t)steps + 1 : INT64_MAX;
}

static iso_tensor *range(step *s) {
    for (int i = 0; i < 3; i++)
        if (iso_count(iso_step_peek(s, i)) != 1)
            return iso_step_refuse(s, ISO_SHAPE_MISMATCH, "input %d must be one value", i);
    const float delta = iso_step_real(s, 2, 1);
    if (delta == 0) return iso_step_refuse(s, ISO_INVALID_ARGUMENT, "the step is 0");
    int64_t count = 0;
    if (has_integers(s)) {
        count = iso_onnx_steps_between(iso_step_integer(s, 0, 0), iso_step_integer(s, 1, 0),
                                       iso_step_integer(s, 2, 1));
    } else {
        const double steps =
            ceil((double)(iso_step_real(s, 1, 0) - iso_step_real(s, 0, 0)) / delta);
        count = steps <= 0 ? 0 : steps < 0x1p62 ? (int64_t)steps : INT64_MAX;
    }
    if (s->problem) return NULL;
    return iso_operate(&range_op, &count, ISO_TENSORS(operand(s, 0), operand(s, 2)));
}

static iso_tensor *constant_of_shape(step *s) {
    iso_tensor *value = has_operand(s, 1) ? operand(s, 1) : iso_zeros(ISO_DIMS());
    return iso_broadcast_to(iso_reshape(value, ISO_DIMS()), iso_step_dims(s, 0));
}

static iso_tensor *shape(step *s) {
    const iso_dims all = operand_shape(s, 0);
    int64_t ends[2] = {int_attribute(s, SHAPE_START, 0), int_attribute(s, SHAPE_END, all.rank)};
    for (int i = 0; i < 2; i++)
        ends[i] = clamp_integer(ends[i] < 0 ? ends[i] + all.rank : ends[i], 0, all.rank);
    const int64_t count = ends[1] > ends[0] ? ends[1] - ends[0] : 0;
    return iso_from_list_i64(ISO_DIMS(count), all.at + ends[0], (size_t)count);
}

static iso_tensor *size(step *s) { return integer_scalar(iso_count(iso_step_peek(s, 0))); }

static iso_tensor *trilu(step *s) {
    const iso_tensor *x = iso_step_peek(s, 0);
    if (iso_rank(x) < 2) return iso_step_refuse(s, ISO_SHAPE_MISMATCH, "it needs two axes or more");
    const int64_t rows = iso_dim(x, -2), columns = iso_dim(x, -1);
    const int64_t diagonal = clamp_integer(iso_step_integer(s, 1, 0), -rows, columns);
    iso_tensor *edge = iso_reshape(iso_onnx_count_from(s, diagonal, rows), ISO_DIMS(rows, 1));
    iso_tensor *column = iso_onnx_count_from(s, 0, columns);
    iso_tensor *is_kept =
        int_attribute(s, UPPER, 1) ? iso_less_equal(edge, column) : iso_less_equal(column, edge);
    return iso_select(is_kept, operand(s, 0), iso_cast(integer_scalar(0), x->dtype));
}

const onnx_operator iso_onnx_creation[] = {
    {"ConstantOfShape", "It>T", constant_of_shape, .attributes = {VALUE}},
    {"Range", "NNN>T", .run = range},
    {"Shape", "A>I", shape, .attributes = {SHAPE_START, SHAPE_END}},
    {"Size", "A>I", .run = size},
    {"Trilu", "Ti>T", trilu, .attributes = {UPPER}},
    {0},
};
