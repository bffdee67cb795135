/* A bias, an activation and a residual add move into the product or convolution before them. The
 * arithmetic stays the same, and so do the bits. */
#include "graph/passes/fused_node.h"
#include "ops/binary.h"
#include "ops/unary.h"

static bool read_producer(const compiler *cx, int index, int consumer, fused_node *f) {
    return iso_read_fused(cx, index, f) && node_at(cx, index)->uses == 1 &&
           iso_are_alike(cx, index, consumer);
}

static bool has_activation(const fused_node *f) {
    return f->params.fused.activation.function != MAP_IDENTITY;
}

static bool is_bias(const compiler *cx, const fused_node *f, int producer, int addend) {
    /* The product of a matrix and a vector has no axis of columns. */
    if (node_at(cx, f->operands[WEIGHTS])->value.shape.rank < 2) return false;
    int axis = node_at(cx, producer)->value.shape.rank - (f->is_conv ? 3 : 1);
    return f->operands[BIAS] == NO_NODE && !has_activation(f) &&
           iso_is_vector_along(cx, addend, producer, axis);
}

static bool fuse_addend(compiler *cx, int index, int producer, int addend) {
    fused_node f;
    if (!read_producer(cx, producer, index, &f) || f.operands[RESIDUAL] != NO_NODE) return false;
    if (is_bias(cx, &f, producer, addend)) {
        f.operands[BIAS] = iso_add_flattened(cx, addend);
    } else if (iso_are_alike(cx, addend, index)) {
        f.operands[RESIDUAL] = addend;
        f.params.fused.residual_is_last = has_activation(&f);
    } else {
        return false;
    }
    write_fused(cx, index, &f);
    return true;
}

void iso_fuse_epilogue(compiler *cx, int index) {
    const node *n = node_at(cx, index);
    fused_node f;
    if (n->operation == &iso_binary_ops[FORMULA_ADD]) {
        int a = n->operands[0], b = n->operands[1];
        if (!fuse_addend(cx, index, a, b)) fuse_addend(cx, index, b, a);
    } else if (is_unary(n->operation) && read_producer(cx, n->operands[0], index, &f) &&
               !has_activation(&f)) {
        f.params.fused.activation = *(const mapping *)n->params;
        write_fused(cx, index, &f);
    }
}
