/* Operators along axes. */
#include "formats/onnx/operators/scalar.h"
#include "formats/onnx/step.h"
#include "ops/rank.h"
#include "ops/reduce.h"

enum { REDUCE_L2 = REDUCE_MIN + 1, REDUCE_PRODUCT };

static iso_tensor *reduce_over(iso_tensor *t, reduction kind, reduce_params p) {
    return iso_operate(&iso_reduce_ops[kind], &p, ISO_TENSORS(t));
}

static iso_tensor *product(step *s, reduce_params p) {
    const iso_tensor *x = iso_step_peek(s, 0);
    const scalar one = has_integers(s) ? (scalar){.integer = 1} : (scalar){.real = 1};
    iso_tensor *t = operand(s, 0);
    iso_dims kept = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (p.axes >> axis & 1)
            t = iso_onnx_fold(t, axis, FOLD_TOTAL, iso_onnx_scalar_function(SCALAR_MUL, x->dtype),
                              one);
        else
            kept.at[kept.rank++] = x->shape.at[axis];
    }
    return p.keepdim ? t : iso_reshape(t, kept);
}

static iso_tensor *reduce(step *s) {
    const int rank = operand_shape(s, 0).rank, kind = variant_of(s);
    iso_dims axes = iso_step_dims(s, 1);
    if (!axes.rank && !has_flag(s, NOOP_WITHOUT_AXES)) axes = all_axes(rank);
    if (!iso_step_resolve_axes(s, &axes, rank)) return NULL;
    const reduce_params p = {mask_of_axes(axes), int_attribute(s, KEEP_DIMS, 1)};

    if (kind == REDUCE_PRODUCT) return wrapped(s, product(s, p));
    if (kind == REDUCE_L2)
        return iso_sqrt(reduce_over(iso_mul(operand(s, 0), operand(s, 0)), REDUCE_SUM, p));
    iso_tensor *t = reduce_over(operand(s, 0), (reduction)kind, p);
    /* The extremes of nothing must fit the type. */
    const onnx_type type = operand_type(s, 0);
    if (type == ONNX_BOOL) return iso_clamp(t, 0, 1);
    if (kind == REDUCE_SUM || !has_integers(s)) return wrapped(s, t);
    const element_type stored = iso_onnx_type(type)->stored;
    if (stored.size == 8 || iso_count(iso_step_peek(s, 0))) return t;
    const int64_t range = INT64_C(1) << 8 * stored.size;
    const int64_t least = stored.kind == STORED_SIGNED ? -range / 2 : 0;
    return iso_minimum(iso_maximum(t, integer_scalar(least)), integer_scalar(least + range - 1));
}

static iso_tensor *global_pool(step *s) {
    const int rank = operand_shape(s, 0).rank;
    if (rank < 2) return iso_step_refuse(s, ISO_SHAPE_MISMATCH, "it needs two axes or more");
    const reduce_params p = {mask_of_axes(all_axes(rank)) & ~3U, true};
    return reduce_over(operand(s, 0), (reduction)variant_of(s), p);
}

static iso_tensor *arg_extreme(step *s) {
    const argmax_params p = {.axis = iso_step_axis(s, 0, operand_shape(s, 0).rank),
                             .smallest = variant_of(s),
                             .keepdim = int_attribute(s, KEEP_DIMS, 1),
                             .last = has_flag(s, SELECT_LAST)};
    return s->problem ? NULL : iso_operate(&iso_argmax_op, &p, ISO_TENSORS(operand(s, 0)));
}

static iso_tensor *top_k(step *s) {
    const top_k_params p = {.k = iso_step_integer(s, 1, -1),
                            .axis = iso_step_axis(s, -1, operand_shape(s, 0).rank),
                            .smallest = !int_attribute(s, LARGEST, 1)};
    if (s->problem) return NULL;
    if (has_output(s, 1))
        iso_step_set_output(s, 1, iso_operate(&iso_arg_top_k_op, &p, ISO_TENSORS(operand(s, 0))));
    return iso_operate(&iso_top_k_op, &p, ISO_TENSORS(operand(s, 0)));
}

static iso_tensor *cumulative_sum(step *s) {
    const iso_tensor *x = iso_step_peek(s, 0);
    iso_dims axes = ISO_DIMS(iso_step_integer(s, 1, INT64_MAX));
    if (!iso_step_resolve_axes(s, &axes, x->shape.rank)) return NULL;
    const bool reverses = has_flag(s, REVERSE);
    iso_tensor *t = reverses ? iso_flip(operand(s, 0), axes) : operand(s, 0);
    t = iso_onnx_fold(t, (int)axes.at[0],
                      has_flag(s, EXCLUSIVE) ? FOLD_RUNNING_EXCLUSIVE : FOLD_RUNNING,
                      iso_onnx_scalar_function(SCALAR_ADD, x->dtype), (scalar){0});
    return wrapped(s, reverses ? iso_flip(t, axes) : t);
}

/* Before opset 13 it works on all axes from `axis` on, as one. */
static iso_tensor *softmax(step *s) {
    iso_tensor *(*const function)(iso_tensor *, int) =
        variant_of(s) ? iso_log_softmax : iso_softmax;
    const iso_dims shape = operand_shape(s, 0);
    const bool is_flattened = s->node->opset < 13;
    const int axis = iso_step_axis(s, is_flattened ? 1 : -1, shape.rank);
    if (s->problem) return NULL;
    if (!is_flattened || axis == shape.rank - 1) return function(operand(s, 0), axis);
    return iso_reshape(function(iso_onnx_as_matrix(operand(s, 0), axis), 1), shape);
}

#define REDUCER(name, signature, kind)                                                             \
    {name, signature, reduce, .attributes = {AXES, KEEP_DIMS, NOOP_WITHOUT_AXES}, .variant = (kind)}

const onnx_operator iso_onnx_reductions[] = {
    {"ArgMax", "N>I", arg_extreme, .attributes = {AXIS, KEEP_DIMS, SELECT_LAST}},
    {"ArgMin", "N>I", arg_extreme, .attributes = {AXIS, KEEP_DIMS, SELECT_LAST}, .variant = true},
    {"CumSum", "NI>T", cumulative_sum, .attributes = {EXCLUSIVE, REVERSE}},
    {"GlobalAveragePool", "F>T", global_pool, .variant = REDUCE_MEAN},
    {"GlobalMaxPool", "F>T", global_pool, .variant = REDUCE_MAX},
    {"LogSoftmax", "F>T", softmax, .attributes = {AXIS}, .variant = true},
    REDUCER("ReduceL2", "Fi>T", REDUCE_L2),
    REDUCER("ReduceMax", "Ti>T", REDUCE_MAX),
    REDUCER("ReduceMean", "Fi>T", REDUCE_MEAN),
    REDUCER("ReduceMin", "Ti>T", REDUCE_MIN),
    REDUCER("ReduceProd", "Ni>T", REDUCE_PRODUCT),
    REDUCER("ReduceSum", "Ni>T", REDUCE_SUM),
    {"Softmax", "F>T", softmax, .attributes = {AXIS}},
    {"TopK", "NI>TI", top_k, .attributes = {AXIS, LARGEST, SORTED, TOP_COUNT}},
    {0},
};
