#include "graph/passes/byte_tree.h"

#include "ops/copy.h"
#include "ops/layout/assemble.h"
#include "ops/layout/gather.h"
#include "ops/layout/views.h"
#include "ops/vision/pool.h"

enum { DEEPEST_TREE = 8 };

bool iso_read_quantization(const compiler *cx, int index, quantization *q) {
    const bool quantizes = iso_is_operation(cx, index, &iso_quantize_op);
    if (!quantizes && !iso_is_operation(cx, index, &iso_dequantize_op)) return false;
    const int *operands = node_at(cx, index)->operands;
    const iso_tensor *zero = &node_at(cx, operands[QUANTIZED_ZERO])->value;
    const iso_dtype type = node_at(cx, quantizes ? index : operands[QUANTIZED_VALUES])->value.dtype;
    float scale;
    if (!is_byte_type(type) || !iso_is_scalar(cx, operands[QUANTIZED_SCALE], &scale) ||
        !(scale > 1e-18F && scale < 1e18F) || !iso_is_constant(cx, operands[QUANTIZED_ZERO]) ||
        shape_count(&zero->shape) != 1)
        return false;
    *q = iso_quantization(type, scale, iso_zero_point_at(zero, 0));
    return true;
}

bool iso_only_moves(const compiler *cx, int index) {
    const node *n = node_at(cx, index);
    const operation *op = n->operation;
    return n->uses == 1 && (op == &iso_reshape_op || op == &iso_transpose_op ||
                            op == &iso_relayout_op || op == &iso_slice_op || op == &iso_gather_op);
}

/* How many of its operands belong to the tree; 0 if the node does not. */
static int branches(const compiler *cx, int index) {
    const node *n = node_at(cx, index);
    if (n->uses == 1 && n->operation == &iso_concat_op) return n->operand_count;
    return iso_only_moves(cx, index) || (n->uses == 1 && n->operation == &iso_max_pool_op);
}

int iso_first_leaf(const compiler *cx, int index) {
    for (int depth = 0; depth < DEEPEST_TREE && branches(cx, index); depth++)
        index = node_at(cx, index)->operands[0];
    return iso_is_operation(cx, index, &iso_dequantize_op) ? index : NO_NODE;
}

static bool are_same(const quantization *a, const quantization *b) {
    return a->scale == b->scale && a->zero == b->zero && a->is_signed == b->is_signed;
}

static bool is_tree(const compiler *cx, int index, const quantization *q, bool may_round,
                    int depth) {
    const node *n = node_at(cx, index);
    quantization own;
    if (n->operation == &iso_dequantize_op)
        /* Rounding a constant would make a second copy of it on every run. */
        return iso_read_quantization(cx, index, &own) &&
               (are_same(&own, q) ||
                (may_round && n->uses == 1 && !iso_is_constant(cx, n->operands[0])));
    const int count = depth < DEEPEST_TREE ? branches(cx, index) : 0;
    for (int i = 0; i < count; i++)
        if (!is_tree(cx, n->operands[i], q, may_round, depth + 1)) return false;
    return count;
}

bool iso_is_byte_tree(const compiler *cx, int index, const quantization *q, bool may_round) {
    return is_tree(cx, index, q, may_round, 0);
}

bool iso_read_byte_tree(const compiler *cx, int index, quantization *q) {
    return iso_read_quantization(cx, iso_first_leaf(cx, index), q) &&
           iso_is_byte_tree(cx, index, q, false);
}

int iso_tree_as_bytes(compiler *cx, int index, const quantization *q) {
    node *n = node_at(cx, index);
    byte_formula rounding = {.result = *q};
    if (iso_read_quantization(cx, index, &rounding.operands[0])) {
        const int bytes = n->operands[QUANTIZED_VALUES];
        if (are_same(&rounding.operands[0], q)) return bytes;
        iso_rewrite(cx, index, &iso_byte_formula_op, &rounding, &bytes, 1);
    }
    for (int i = 0, count = branches(cx, index); i < count; i++)
        n->operands[i] = iso_tree_as_bytes(cx, n->operands[i], q);
    if (n->operation == &iso_max_pool_op) n->operation = &iso_byte_max_pool_op;
    n->value.dtype = byte_type(q);
    return index;
}
