/* Operators that pass values on. */
#include "onnx/lower/lowering.h"

const onnx_operator iso_onnx_then_guard = {.name = "If"}, iso_onnx_else_guard = {.name = "If"};

static iso_tensor *choose_branch(lowering *l) {
    const int count = l->node->output_count;
    const int first = iso_node_real(l, 0, 0) != 0 ? 1 : 1 + count;
    if (l->problem) return NULL;
    for (int i = 1; i < count; i++) iso_node_set_output(l, i, stored_operand(l, first + i));
    return stored_operand(l, first);
}

static iso_tensor *dropout(lowering *l) {
    if (iso_node_real(l, 2, 0) != 0 && iso_node_real(l, 1, 0.5F) != 0)
        return iso_node_refuse(l, ISO_UNSUPPORTED, "unsupported training_mode");
    if (has_output(l, 1))
        iso_node_set_output(l, 1, iso_broadcast_to(iso_ones(ISO_DIMS()), operand_shape(l, 0)));
    return operand(l, 0);
}

const onnx_operator iso_onnx_control[] = {
    {"Constant", "at>T", .attributes = {VALUE, VALUE_FLOAT, VALUE_FLOATS, VALUE_INT, VALUE_INTS},
     .variant = 1},
    {"Dropout", "Frb>Tb", dropout, .attributes = {DROPOUT_RATIO, DROPOUT_SEED}},
    {"Identity", "T>T", .variant = 0},
    {"If", "B>A*", choose_branch, .attributes = {THEN_BRANCH, ELSE_BRANCH}},
    {0},
};
