#include "graph/passes/fused_node.h"

#include <string.h>

bool iso_read_fused(const compiler *cx, int index, fused_node *f) {
    if (index == NO_NODE) return false;
    const node *n = node_at(cx, index);
    const operation *op = n->operation;
    f->operation = op;
    f->is_conv = op == &iso_conv2d_op || op == &iso_conv_transpose2d_op;
    if (!f->is_conv && op != &iso_matmul_op && op != &iso_linear_op && op != &iso_block_matmul_op)
        return false;
    memcpy(&f->params, n->params, op->params_size);
    for (int i = 0; i < BLOCK_MATMUL_OPERANDS; i++)
        f->operands[i] = iso_operand_of(cx, index, op, i);
    return true;
}
