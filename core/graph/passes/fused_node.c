#include "graph/passes/fused_node.h"

#include <string.h>

bool iso_read_fused(const compiler *cx, int index, fused_node *f) {
    if (index == NO_NODE) return false;
    const node *n = node_at(cx, index);
    const operation *op = n->operation;
    f->operation = op;
    f->is_conv =
        op == &iso_conv2d_op || op == &iso_conv_transpose2d_op || op == &iso_integer_conv_op;
    if (!f->is_conv && op != &iso_matmul_op && op != &iso_linear_op && op != &iso_block_matmul_op &&
        op != &iso_integer_matmul_op)
        return false;
    memcpy(&f->params, n->params, op->params_size);
    for (int i = 0; i < MAX_OPERANDS; i++) f->operands[i] = iso_operand_of(cx, index, op, i);
    return true;
}

bool iso_read_integer_layer(const compiler *cx, int index, fused_node *f) {
    return iso_read_fused(cx, index, f) && is_integer_layer(f) && node_at(cx, index)->uses == 1;
}
