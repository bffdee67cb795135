/* What an operator sees of the node that it runs.
 *
 * A failure stays on the step and outranks what the operator returns, which may then be NULL.
 * Readers give harmless values after one. An operator never asks whether it is being traced: when
 * it reads a placeholder's values the step fails, and the interpreter puts the node off. */
#ifndef ISO_ONNX_STEP_H
#define ISO_ONNX_STEP_H

#include "formats/onnx/model.h"

#include <isotensor.h>

typedef struct step {
    const onnx_model *model;
    struct trace *trace;
    iso_tensor **values; /* NULL for constants, and for those that are not live */
    int64_t live_bytes;  /* in those, when nodes run after the compiled part */
    const onnx_node *node;
    iso_problem *problem;
} step;

/* Each family's operators, ending with one that has no name. */
extern const onnx_operator iso_onnx_arithmetic[], iso_onnx_control[], iso_onnx_creation[],
    iso_onnx_indexing[], iso_onnx_layers[], iso_onnx_reductions[], iso_onnx_resizing[],
    iso_onnx_shaping[], iso_onnx_suppression[], iso_onnx_windows[];

/* Uses up the problem, which may be NULL. True while the step has none. */
bool iso_step_check(step *s, iso_problem *problem);
/* Gives NULL. */
iso_tensor *iso_step_refuse(step *s, iso_code code, const char *format, ...) PRINTF_LIKE(3);

/* Lent; NULL if it is absent. */
const iso_tensor *iso_step_peek(const step *s, int index);
/* A new handle; ISO_NONE if it is absent. */
iso_tensor *iso_step_operand(const step *s, int index);
/* Uses up t, and gives it as a constant of the trace. */
iso_tensor *iso_step_constant(const step *s, iso_tensor *t);
/* Uses up t, whether or not the node has that output. */
void iso_step_set_output(step *s, int index, iso_tensor *t);

/* The values of operands: at most `capacity`, or just one. An absent operand has none. */
int iso_step_integers(step *s, int index, int64_t *values, size_t capacity);
int iso_step_reals(step *s, int index, float *values, size_t capacity);
iso_dims iso_step_dims(step *s, int index);
int64_t iso_step_integer(step *s, int index, int64_t otherwise);
float iso_step_real(step *s, int index, float otherwise);

int64_t iso_step_int_attribute(const step *s, attribute_id id, int64_t otherwise);
float iso_step_float_attribute(const step *s, attribute_id id, float otherwise);
/* The attribute `axis`, counted from the start of `rank` axes. */
int iso_step_axis(step *s, int64_t otherwise, int rank);
/* Counts the axes from the start. True while the step has no problem. */
bool iso_step_resolve_axes(step *s, iso_dims *axes, int rank);

static inline iso_tensor *operand(const step *s, int index) { return iso_step_operand(s, index); }
static inline bool has_operand(const step *s, int index) { return iso_step_peek(s, index); }
static inline iso_dims operand_shape(const step *s, int index) {
    return iso_shape(iso_step_peek(s, index));
}
static inline bool has_output(const step *s, int index) {
    return index < s->node->output_count && s->node->outputs[index] != NO_VALUE;
}
static inline onnx_type operand_type(const step *s, int index) {
    return s->model->values[s->node->inputs[index]].type;
}
static inline bool has_integers(const step *s) { return is_integer_type(operand_type(s, 0)); }
static inline int variant_of(const step *s) { return s->node->op->variant; }

static inline int64_t int_attribute(const step *s, attribute_id id, int64_t otherwise) {
    return iso_step_int_attribute(s, id, otherwise);
}
static inline float float_attribute(const step *s, attribute_id id, float otherwise) {
    return iso_step_float_attribute(s, id, otherwise);
}
static inline bool has_flag(const step *s, attribute_id id) { return int_attribute(s, id, 0); }
static inline iso_dims list_attribute(const step *s, attribute_id id) {
    const attribute *a = find_attribute(s->node, id);
    return a ? a->list : (iso_dims){0};
}

static inline iso_tensor *integer_scalar(int64_t value) {
    return iso_from_list_i64((iso_dims){0}, &value, 1);
}
/* Integer arithmetic wraps in the type of the first operand. */
static inline iso_tensor *wrapped(const step *s, iso_tensor *t) {
    return has_integers(s) ? iso_onnx_cast(t, operand_type(s, 0)) : t;
}
/* 0, 1, ... rank - 1 */
static inline iso_dims all_axes(int rank) {
    iso_dims axes = {rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    return axes;
}
static inline unsigned mask_of_axes(iso_dims axes) {
    unsigned mask = 0;
    for (int i = 0; i < axes.rank; i++) mask |= 1U << axes.at[i];
    return mask;
}
static inline int64_t clamp_integer(int64_t value, int64_t low, int64_t high) {
    return value > high ? high : value < low ? low : value;
}

/* `count` numbers from `start`, as a constant of the trace. */
iso_tensor *iso_onnx_count_from(const step *s, int64_t start, int64_t count);
/* How many of start, start + delta, ... come before `limit`. Delta is not 0. */
int64_t iso_onnx_steps_between(int64_t start, int64_t limit, int64_t delta);
/* The axes before `axis` as rows, and the rest as columns. */
iso_tensor *iso_onnx_as_matrix(iso_tensor *t, int axis);
/* Of i64 values, with the sign of the divisor. */
iso_tensor *iso_onnx_floored_remainder(iso_tensor *t, int64_t divisor);

#endif
