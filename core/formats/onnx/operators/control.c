/* Operators that pass values on. */
#include "formats/onnx/step.h"

const onnx_operator iso_onnx_then_guard = {.name = "If"}, iso_onnx_else_guard = {.name = "If"};

static iso_tensor *choose_branch(step *s) {
    const int count = s->node->output_count;
    const int first = iso_step_real(s, 0, 0) != 0 ? 1 : 1 + count;
    if (s->problem) return NULL;
    for (int i = 1; i < count; i++) iso_step_set_output(s, i, operand(s, first + i));
    return operand(s, first);
}

static iso_tensor *dropout(step *s) {
    if (iso_step_real(s, 2, 0) != 0 && iso_step_real(s, 1, 0.5F) != 0)
        return iso_step_refuse(s, ISO_UNSUPPORTED, "unsupported training_mode");
    if (has_output(s, 1))
        iso_step_set_output(s, 1, iso_broadcast_to(iso_ones(ISO_DIMS()), operand_shape(s, 0)));
    return operand(s, 0);
}

const onnx_operator iso_onnx_control[] = {
    {"Constant", "at>T", .attributes = {VALUE, VALUE_FLOAT, VALUE_FLOATS, VALUE_INT, VALUE_INTS},
     .variant = 1},
    {"Dropout", "Frb>Tb", dropout, .attributes = {DROPOUT_RATIO, DROPOUT_SEED}},
    {"Identity", "T>T", .variant = 0},
    {"If", "B>A*", choose_branch, .attributes = {THEN_BRANCH, ELSE_BRANCH}},
    {0},
};
