/* Matrix products and normalisations. */
#include "onnx/lower/lowering.h"
#include "ops/reduce/normalize.h"
#include "ops/vision/pool.h"

static float epsilon(const lowering *l) { return float_attribute(l, EPSILON, 1e-5F); }

static iso_tensor *matmul(lowering *l) { return iso_matmul(operand(l, 0), operand(l, 1)); }

static iso_tensor *gemm(lowering *l) {
    const iso_dims b = operand_shape(l, 1);
    if (operand_shape(l, 0).rank != 2 || b.rank != 2)
        return iso_node_refuse(l, ISO_SHAPE_MISMATCH, "it needs two matrices");
    const float alpha = float_attribute(l, ALPHA, 1), beta = float_attribute(l, BETA, 1);
    const bool is_linear = has_flag(l, TRANSPOSE_B);
    const iso_tensor *c = beta != 0 ? iso_node_peek(l, 2) : NULL;
    const bool has_bias = is_linear && c && alpha == 1 && beta == 1 && c->shape.rank == 1 &&
                          c->shape.at[0] == b.at[0];

    iso_tensor *y = has_flag(l, TRANSPOSE_A) ? iso_swap_axes(operand(l, 0), 0, 1) : operand(l, 0);
    y = is_linear ? iso_linear(y, operand(l, 1), has_bias ? operand(l, 2) : ISO_NO_BIAS)
                  : iso_matmul(y, operand(l, 1));
    if (alpha != 1) y = iso_mul_scalar(y, alpha);
    if (!c || has_bias) return y;
    const iso_dims shape = iso_shape(y);
    y = iso_add(y, beta == 1 ? operand(l, 2) : iso_mul_scalar(operand(l, 2), beta));
    /* This refuses a C that is larger than the product. */
    return iso_count(y) == shape_count(&shape) && iso_rank(y) == 2 ? y : iso_broadcast_to(y, shape);
}

static bool has_channels(lowering *l) {
    if (operand_shape(l, 0).rank < 2)
        iso_node_refuse(l, ISO_SHAPE_MISMATCH, "it needs a batch axis and a channel axis");
    return !l->problem;
}

static iso_tensor *batch_norm(lowering *l) {
    if (!has_channels(l)) return NULL;
    return iso_operate(
        &iso_batch_norm_op, &(batch_norm_params){1, epsilon(l)},
        ISO_TENSORS(operand(l, 0), operand(l, 3), operand(l, 4), operand(l, 1), operand(l, 2)));
}

static iso_tensor *scale_and_shift(lowering *l, iso_tensor *t, iso_dims shape) {
    t = iso_mul(t, iso_reshape(operand(l, 1), shape));
    return iso_add(t, iso_reshape(operand(l, 2), shape));
}

/* InstanceNormalization has a group per channel. At opset 18 the weights are per group. */
static iso_tensor *group_norm(lowering *l) {
    if (!has_channels(l)) return NULL;
    const iso_dims shape = operand_shape(l, 0);
    const int64_t channels = shape.at[1], pixels = iso_extent_product(&shape, 2, shape.rank);
    const int64_t groups = int_attribute(l, NUM_GROUPS, variant_of(l) ? channels : 0);
    if (groups < 1 || channels % groups)
        return iso_node_refuse(l, ISO_SHAPE_MISMATCH, "%lld groups do not divide %lld channels",
                               (long long)groups, (long long)channels);
    const int64_t weights = l->node->opset < 21 ? groups : channels;
    iso_tensor *t =
        iso_reshape(operand(l, 0), ISO_DIMS(shape.at[0], groups, channels / groups * pixels));
    t = iso_layer_norm(t, ISO_NONE, ISO_NONE, epsilon(l));
    if (weights != groups) t = iso_reshape(t, ISO_DIMS(shape.at[0], channels, pixels));
    return iso_reshape(scale_and_shift(l, t, ISO_DIMS(weights, 1)), shape);
}

static void set_statistics(lowering *l, int axis) {
    iso_dims shape = operand_shape(l, 0);
    for (int i = axis; i < shape.rank; i++) shape.at[i] = 1;
    iso_tensor *mean =
        iso_reshape(iso_mean_axis(iso_onnx_as_matrix(operand(l, 0), axis), 1), shape);
    iso_tensor *deviation = iso_sub(operand(l, 0), iso_copy(mean));
    iso_tensor *variance =
        iso_mean_axis(iso_onnx_as_matrix(iso_mul(deviation, deviation), axis), 1);
    iso_tensor *spread = iso_sqrt(iso_add_scalar(variance, epsilon(l)));
    iso_node_set_output(l, 1, mean);
    iso_node_set_output(l, 2, iso_reshape(iso_div(iso_ones(ISO_DIMS()), spread), shape));
}

static iso_tensor *layer_norm(lowering *l) {
    const iso_dims shape = operand_shape(l, 0);
    const int axis = iso_node_axis(l, -1, shape.rank);
    if (l->problem) return NULL;
    if (has_output(l, 1) || has_output(l, 2)) set_statistics(l, axis);

    bool is_plain = axis == shape.rank - 1;
    for (int i = 1; i < 3 && has_operand(l, i); i++)
        is_plain &= operand_shape(l, i).rank == 1 && operand_shape(l, i).at[0] == shape.at[axis];
    if (is_plain) return iso_layer_norm(operand(l, 0), operand(l, 1), operand(l, 2), epsilon(l));

    iso_tensor *t = iso_onnx_as_matrix(operand(l, 0), axis);
    t = iso_reshape(iso_layer_norm(t, ISO_NONE, ISO_NONE, epsilon(l)), shape);
    t = iso_mul(t, operand(l, 1));
    return iso_broadcast_to(has_operand(l, 2) ? iso_add(t, operand(l, 2)) : t, shape);
}

/* The mean square of nearby channels is an average pool with the channels as rows. */
static iso_tensor *local_response_norm(lowering *l) {
    const int64_t size = int_attribute(l, LRN_SIZE, 0);
    if (size < 1 || size > INT16_MAX)
        iso_node_refuse(l, ISO_INVALID_ARGUMENT, "the size must be 1 to %d", INT16_MAX);
    if (!has_channels(l)) return NULL;
    const iso_dims shape = operand_shape(l, 0);
    const pool_params window = {.kernel = {(int)size, 1},
                                .stride = {1, 1},
                                .dilation = {1, 1},
                                .padding = {(int)(size - 1) / 2, 0, (int)size / 2, 0},
                                .count_include_pad = true};
    iso_tensor *t = iso_mul(operand(l, 0), operand(l, 0));
    t = iso_reshape(
        t, ISO_DIMS(shape.at[0], 1, shape.at[1], iso_extent_product(&shape, 2, shape.rank)));
    t = iso_reshape(iso_operate(&iso_avg_pool_op, &window, ISO_TENSORS(t)), shape);
    t = iso_mul_scalar(t, float_attribute(l, ALPHA, 1e-4F));
    t = iso_add_scalar(t, float_attribute(l, LRN_BIAS, 1));
    return iso_div(operand(l, 0),
                   iso_pow(t, iso_full(ISO_DIMS(), float_attribute(l, BETA, 0.75F))));
}

const onnx_operator iso_onnx_layers[] = {
    {"BatchNormalization", "FRRRR>T", batch_norm,
     .attributes = {EPSILON, MOMENTUM, SPATIAL, TRAINING_MODE}},
    {"Gemm", "FFf>T", gemm, .attributes = {ALPHA, BETA, TRANSPOSE_A, TRANSPOSE_B}},
    {"GroupNormalization", "FFF>T", group_norm, .attributes = {EPSILON, NUM_GROUPS, STASH_TYPE}},
    {"InstanceNormalization", "FFF>T", group_norm, .attributes = {EPSILON}, .variant = true},
    {"LayerNormalization", "FFf>Trr", layer_norm, .attributes = {AXIS, EPSILON, STASH_TYPE}},
    {"LRN", "F>T", local_response_norm, .attributes = {ALPHA, BETA, LRN_BIAS, LRN_SIZE}},
    {"MatMul", "FF>T", .lower = matmul},
    {0},
};
