/* Matrix products and normalisations. */
#include "formats/onnx/step.h"
#include "ops/normalize.h"
#include "ops/pool.h"

static float epsilon(const step *s) { return float_attribute(s, EPSILON, 1e-5F); }

static iso_tensor *matmul(step *s) { return iso_matmul(operand(s, 0), operand(s, 1)); }

static iso_tensor *gemm(step *s) {
    const iso_dims b = operand_shape(s, 1);
    if (operand_shape(s, 0).rank != 2 || b.rank != 2)
        return iso_step_refuse(s, ISO_SHAPE_MISMATCH, "it needs two matrices");
    const float alpha = float_attribute(s, ALPHA, 1), beta = float_attribute(s, BETA, 1);
    const bool is_linear = has_flag(s, TRANSPOSE_B);
    const iso_tensor *c = beta != 0 ? iso_step_peek(s, 2) : NULL;
    const bool has_bias = is_linear && c && alpha == 1 && beta == 1 && c->shape.rank == 1 &&
                          c->shape.at[0] == b.at[0];

    iso_tensor *y = has_flag(s, TRANSPOSE_A) ? iso_swap_axes(operand(s, 0), 0, 1) : operand(s, 0);
    y = is_linear ? iso_linear(y, operand(s, 1), has_bias ? operand(s, 2) : ISO_NO_BIAS)
                  : iso_matmul(y, operand(s, 1));
    if (alpha != 1) y = iso_mul_scalar(y, alpha);
    if (!c || has_bias) return y;
    const iso_dims shape = iso_shape(y);
    y = iso_add(y, beta == 1 ? operand(s, 2) : iso_mul_scalar(operand(s, 2), beta));
    /* This refuses a C that is larger than the product. */
    return iso_count(y) == shape_count(&shape) && iso_rank(y) == 2 ? y : iso_broadcast_to(y, shape);
}

static bool has_channels(step *s) {
    if (operand_shape(s, 0).rank < 2)
        iso_step_refuse(s, ISO_SHAPE_MISMATCH, "it needs a batch axis and a channel axis");
    return !s->problem;
}

static iso_tensor *batch_norm(step *s) {
    if (!has_channels(s)) return NULL;
    return iso_operate(
        &iso_batch_norm_op, &(batch_norm_params){1, epsilon(s)},
        ISO_TENSORS(operand(s, 0), operand(s, 3), operand(s, 4), operand(s, 1), operand(s, 2)));
}

static iso_tensor *scale_and_shift(step *s, iso_tensor *t, iso_dims shape) {
    t = iso_mul(t, iso_reshape(operand(s, 1), shape));
    return iso_add(t, iso_reshape(operand(s, 2), shape));
}

/* InstanceNormalization has a group per channel. At opset 18 the weights are per group. */
static iso_tensor *group_norm(step *s) {
    if (!has_channels(s)) return NULL;
    const iso_dims shape = operand_shape(s, 0);
    const int64_t channels = shape.at[1], pixels = iso_extent_product(&shape, 2, shape.rank);
    const int64_t groups = int_attribute(s, NUM_GROUPS, variant_of(s) ? channels : 0);
    if (groups < 1 || channels % groups)
        return iso_step_refuse(s, ISO_SHAPE_MISMATCH, "%lld groups do not divide %lld channels",
                               (long long)groups, (long long)channels);
    const int64_t weights = s->node->opset < 21 ? groups : channels;
    iso_tensor *t =
        iso_reshape(operand(s, 0), ISO_DIMS(shape.at[0], groups, channels / groups * pixels));
    t = iso_layer_norm(t, ISO_NONE, ISO_NONE, epsilon(s));
    if (weights != groups) t = iso_reshape(t, ISO_DIMS(shape.at[0], channels, pixels));
    return iso_reshape(scale_and_shift(s, t, ISO_DIMS(weights, 1)), shape);
}

static void set_statistics(step *s, int axis) {
    iso_dims shape = operand_shape(s, 0);
    for (int i = axis; i < shape.rank; i++) shape.at[i] = 1;
    iso_tensor *mean =
        iso_reshape(iso_mean_axis(iso_onnx_as_matrix(operand(s, 0), axis), 1), shape);
    iso_tensor *deviation = iso_sub(operand(s, 0), iso_copy(mean));
    iso_tensor *variance =
        iso_mean_axis(iso_onnx_as_matrix(iso_mul(deviation, deviation), axis), 1);
    iso_tensor *spread = iso_sqrt(iso_add_scalar(variance, epsilon(s)));
    iso_step_set_output(s, 1, mean);
    iso_step_set_output(s, 2, iso_reshape(iso_div(iso_ones(ISO_DIMS()), spread), shape));
}

static iso_tensor *layer_norm(step *s) {
    const iso_dims shape = operand_shape(s, 0);
    const int axis = iso_step_axis(s, -1, shape.rank);
    if (s->problem) return NULL;
    if (has_output(s, 1) || has_output(s, 2)) set_statistics(s, axis);

    bool is_plain = axis == shape.rank - 1;
    for (int i = 1; i < 3 && has_operand(s, i); i++)
        is_plain &= operand_shape(s, i).rank == 1 && operand_shape(s, i).at[0] == shape.at[axis];
    if (is_plain) return iso_layer_norm(operand(s, 0), operand(s, 1), operand(s, 2), epsilon(s));

    iso_tensor *t = iso_onnx_as_matrix(operand(s, 0), axis);
    t = iso_reshape(iso_layer_norm(t, ISO_NONE, ISO_NONE, epsilon(s)), shape);
    t = iso_mul(t, operand(s, 1));
    return iso_broadcast_to(has_operand(s, 2) ? iso_add(t, operand(s, 2)) : t, shape);
}

/* The mean square of nearby channels is an average pool with the channels as rows. */
static iso_tensor *local_response_norm(step *s) {
    const int64_t size = int_attribute(s, LRN_SIZE, 0);
    if (size < 1 || size > INT16_MAX)
        iso_step_refuse(s, ISO_INVALID_ARGUMENT, "the size must be 1 to %d", INT16_MAX);
    if (!has_channels(s)) return NULL;
    const iso_dims shape = operand_shape(s, 0);
    const pool_params window = {.kernel = {(int)size, 1},
                                .stride = {1, 1},
                                .dilation = {1, 1},
                                .padding = {(int)(size - 1) / 2, 0, (int)size / 2, 0},
                                .count_include_pad = true};
    iso_tensor *t = iso_mul(operand(s, 0), operand(s, 0));
    t = iso_reshape(
        t, ISO_DIMS(shape.at[0], 1, shape.at[1], iso_extent_product(&shape, 2, shape.rank)));
    t = iso_reshape(iso_operate(&iso_avg_pool_op, &window, ISO_TENSORS(t)), shape);
    t = iso_mul_scalar(t, float_attribute(s, ALPHA, 1e-4F));
    t = iso_add_scalar(t, float_attribute(s, LRN_BIAS, 1));
    return iso_div(operand(s, 0),
                   iso_pow(t, iso_full(ISO_DIMS(), float_attribute(s, BETA, 0.75F))));
}

const onnx_operator iso_onnx_layers[] = {
    {"BatchNormalization", "FRRRR>T", batch_norm,
     .attributes = {EPSILON, MOMENTUM, SPATIAL, TRAINING_MODE}},
    {"Gemm", "FFf>T", gemm, .attributes = {ALPHA, BETA, TRANSPOSE_A, TRANSPOSE_B}},
    {"GroupNormalization", "FFF>T", group_norm, .attributes = {EPSILON, NUM_GROUPS, STASH_TYPE}},
    {"InstanceNormalization", "FFF>T", group_norm, .attributes = {EPSILON}, .variant = true},
    {"LayerNormalization", "FFf>Trr", layer_norm, .attributes = {AXIS, EPSILON, STASH_TYPE}},
    {"LRN", "F>T", local_response_norm, .attributes = {ALPHA, BETA, LRN_BIAS, LRN_SIZE}},
    {"MatMul", "FF>T", .run = matmul},
    {0},
};
