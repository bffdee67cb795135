/* Constant weights are packed ahead of time, for the algorithm that suits their layer. Weights of
 * 16 bits stay so, and the node that would widen them on each run is left unused. */
#include "graph/passes/fused_node.h"
#include "ops/conv/conv_pack.h"
#include "ops/conv/winograd.h"
#include "ops/copy.h"
#include "ops/layout/views.h"
#include "ops/product/pack_narrow.h"

#include <isotensor/shaping.h>

enum { MOST_VIEWS = 4 };

/* The node's values if they are 16-bit constants, widened and then perhaps rearranged; else NULL.
 */
static iso_tensor *narrow_weights(compiler *cx, int index, int views) {
    const node *n = node_at(cx, index);
    if (n->operation == &iso_cast_op) {
        iso_dtype stored = node_at(cx, n->operands[0])->value.dtype;
        bool widens = n->value.dtype == ISO_F32 && (stored == ISO_F16 || stored == ISO_BF16);
        return widens && iso_is_constant(cx, n->operands[0]) ? iso_constant_at(cx, n->operands[0])
                                                             : NULL;
    }
    bool is_view = n->operation == &iso_reshape_op || n->operation == &iso_transpose_op;
    iso_tensor *t =
        is_view && views < MOST_VIEWS ? narrow_weights(cx, n->operands[0], views + 1) : NULL;
    return t ? iso_operate(n->operation, n->params, ISO_TENSORS(t)) : NULL;
}

static iso_tensor *pack_direct(iso_tensor *weights, const iso_dims *shape, int groups) {
    /* Depthwise weights are few, and their kernel takes only float32. */
    if (!is_narrow(weights) || is_depthwise(shape, groups))
        return iso_operate(&iso_pack_conv_op, &groups, ISO_TENSORS(weights));
    weights = iso_reshape(weights, ISO_DIMS(groups, shape->at[0] / groups, shape->at[1], -1));
    return iso_operate(&iso_pack_narrow_op, &(narrow_packing){0},
                       ISO_TENSORS(iso_transpose(weights, ISO_DIMS(0, 3, 2, 1))));
}

/* Gives the node of the PACKED operand. */
static int pack_conv(compiler *cx, int index, fused_node *f, iso_tensor *weights) {
    const int source = f->operands[WEIGHTS];
    const iso_dims shape = node_at(cx, source)->value.shape;
    const bool are_narrow = is_narrow(weights);
    if (f->operation == &iso_conv_transpose2d_op)
        return iso_add_constant(cx, iso_pack_transposed_conv(weights, f->params.conv.groups));
    winograd_kind kind;
    if (cx->options->no_winograd || (are_narrow && node_at(cx, source)->uses > 1) ||
        !iso_choose_winograd(&f->params.conv, &shape, &node_at(cx, index)->value.shape, are_narrow,
                             &kind))
        return iso_add_constant(cx, pack_direct(weights, &shape, f->params.conv.groups));
    f->operation = &iso_winograd_op;
    if (!are_narrow)
        return iso_add_constant(cx,
                                iso_operate(&iso_pack_winograd_op, &kind, ISO_TENSORS(weights)));
    /* The node that widened the weights on each run now transforms them too. */
    int packed = iso_add_constant(cx, pack_direct(weights, &shape, 1));
    iso_rewrite(cx, source, &iso_pack_winograd_op, &kind, &packed, 1);
    return source;
}

void iso_pack_weights(compiler *cx, int index) {
    fused_node f;
    if (!iso_read_fused(cx, index, &f) || f.operands[PACKED] != NO_NODE) return;
    const int source = f.operands[WEIGHTS];
    const iso_dims *shape = &node_at(cx, source)->value.shape;
    if (!shape_count(shape) || (!f.is_conv && shape->rank != 2)) return;
    iso_tensor *weights =
        iso_is_constant(cx, source) ? iso_constant_at(cx, source) : narrow_weights(cx, source, 0);
    if (!weights) return;

    if (f.operation == &iso_linear_op) weights = iso_swap_axes(weights, 0, 1);
    f.operands[PACKED] = f.is_conv ? pack_conv(cx, index, &f, weights)
                                   : iso_add_constant(cx, iso_pack_matrices(weights));
    f.operands[WEIGHTS] = iso_add_outline(cx, source);
    write_fused(cx, index, &f);
}
