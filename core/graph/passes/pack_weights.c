/* Constant weights are packed ahead of time, for the algorithm that suits their layer. */
#include "graph/passes/fused_node.h"
#include "ops/conv/conv_pack.h"
#include "ops/conv/winograd.h"

#include <isotensor/shaping.h>

static iso_tensor *pack_conv(compiler *cx, int index, fused_node *f, iso_tensor *weights) {
    if (f->operation == &iso_conv_transpose2d_op)
        return iso_pack_transposed_conv(weights, f->params.conv.groups);
    winograd_kind kind;
    if (cx->options->no_winograd || !iso_choose_winograd(&f->params.conv, &weights->shape,
                                                         &node_at(cx, index)->value.shape, &kind))
        return iso_operate(&iso_pack_conv_op, &f->params.conv.groups, ISO_TENSORS(weights));
    f->operation = &iso_winograd_op;
    return iso_operate(&iso_pack_winograd_op, &kind, ISO_TENSORS(weights));
}

void iso_pack_weights(compiler *cx, int index) {
    fused_node f;
    if (!iso_read_fused(cx, index, &f) || !iso_is_constant(cx, f.operands[WEIGHTS])) return;
    const iso_dims *shape = &node_at(cx, f.operands[WEIGHTS])->value.shape;
    if (!shape_count(shape) || (!f.is_conv && shape->rank != 2)) return;

    iso_tensor *weights = iso_constant_at(cx, f.operands[WEIGHTS]);
    if (f.operation == &iso_linear_op) weights = iso_swap_axes(weights, 0, 1);
    f.operands[PACKED] = iso_add_constant(
        cx, f.is_conv ? pack_conv(cx, index, &f, weights)
                      : iso_operate(&iso_pack_matrix_op, NULL, ISO_TENSORS(weights)));
    f.operands[WEIGHTS] = iso_add_outline(cx, f.operands[WEIGHTS]);
    write_fused(cx, index, &f);
}
