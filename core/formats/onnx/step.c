#include "formats/onnx/step.h"

#include <string.h>

const onnx_operator *iso_onnx_operator(const char *name) {
    static const onnx_operator *const families[] = {
        iso_onnx_arithmetic,  iso_onnx_control,    iso_onnx_creation, iso_onnx_indexing,
        iso_onnx_layers,      iso_onnx_reductions, iso_onnx_resizing, iso_onnx_shaping,
        iso_onnx_suppression, iso_onnx_windows};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const onnx_operator *op = families[i]; op->name; op++)
            if (strcmp(op->name, name) == 0) return op;
    return NULL;
}

bool iso_step_check(step *s, iso_problem *problem) {
    iso_keep_first_problem(&s->problem, problem);
    return !s->problem;
}

iso_tensor *iso_step_refuse(step *s, iso_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    iso_step_check(s, iso_problem_from_list(code, format, arguments));
    va_end(arguments);
    return NULL;
}

const iso_tensor *iso_step_peek(const step *s, int index) {
    const int value = index < s->node->input_count ? s->node->inputs[index] : NO_VALUE;
    if (value == NO_VALUE) return NULL;
    return s->values[value] ? s->values[value] : s->model->values[value].constant;
}

iso_tensor *iso_step_operand(const step *s, int index) {
    const iso_tensor *t = iso_step_peek(s, index);
    if (!t) return ISO_NONE;
    return t->trace ? iso_copy(t) : iso_trace_constant(s->trace, t);
}

iso_tensor *iso_step_constant(const step *s, iso_tensor *t) {
    if (iso_check(t)) return t;
    iso_tensor *constant = iso_trace_constant(s->trace, t);
    iso_free(t);
    return constant;
}

void iso_step_set_output(step *s, int index, iso_tensor *t) {
    if (iso_step_check(s, iso_problem_copy(iso_check(t))) && has_output(s, index))
        s->values[s->node->outputs[index]] = t;
    else
        iso_free(t);
}

static int readable_count(step *s, int index, size_t capacity) {
    const iso_tensor *t = iso_step_peek(s, index);
    const int64_t count = t ? iso_count(t) : 0;
    if (count > (int64_t)capacity)
        iso_step_refuse(s, ISO_SHAPE_MISMATCH, "input %d has %lld values, but may have at most %d",
                        index, (long long)count, (int)capacity);
    return s->problem ? 0 : (int)count;
}

int iso_step_integers(step *s, int index, int64_t *values, size_t capacity) {
    const int count = readable_count(s, index, capacity);
    if (count) iso_step_check(s, iso_to_list_i64(iso_step_peek(s, index), values, capacity));
    return s->problem ? 0 : count;
}

int iso_step_reals(step *s, int index, float *values, size_t capacity) {
    const int count = readable_count(s, index, capacity);
    if (count) iso_step_check(s, iso_to_list(iso_step_peek(s, index), values, capacity));
    return s->problem ? 0 : count;
}

iso_dims iso_step_dims(step *s, int index) {
    iso_dims dims = {0};
    dims.rank = iso_step_integers(s, index, dims.at, ISO_MAX_RANK);
    return dims;
}

int64_t iso_step_integer(step *s, int index, int64_t otherwise) {
    iso_step_integers(s, index, &otherwise, 1);
    return otherwise;
}

float iso_step_real(step *s, int index, float otherwise) {
    iso_step_reals(s, index, &otherwise, 1);
    return otherwise;
}

int64_t iso_step_int_attribute(const step *s, attribute_id id, int64_t otherwise) {
    const attribute *a = find_attribute(s->node, id);
    return a ? a->integer : otherwise;
}

float iso_step_float_attribute(const step *s, attribute_id id, float otherwise) {
    const attribute *a = find_attribute(s->node, id);
    return a ? a->real : otherwise;
}

int iso_step_axis(step *s, int64_t otherwise, int rank) {
    int axis = 0;
    iso_step_check(s, iso_resolve_axis("axis", int_attribute(s, AXIS, otherwise), rank, &axis));
    return s->problem ? 0 : axis;
}

bool iso_step_resolve_axes(step *s, iso_dims *axes, int rank) {
    return iso_step_check(s, iso_resolve_axes("axes", axes, rank));
}
