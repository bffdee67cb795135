/* Declared types, on top of the two that tensors have. Inside a model every integer is an i64, and
 * everything else an f32: a bool is 0 or 1. */
#ifndef ISO_ONNX_TYPES_H
#define ISO_ONNX_TYPES_H

#include "formats/elements.h"
#include "formats/onnx/schema.h"

typedef struct type_info {
    const char *name;
    element_type stored; /* of size 0 if the type is not supported */
    int list_field;      /* where a TensorProto lists values that are not raw */
} type_info;

/* Refuses a number from a file unless it is a supported type. */
iso_problem *iso_onnx_check_type(uint64_t type);
const type_info *iso_onnx_type(onnx_type type);

static inline bool is_integer_type(onnx_type type) {
    const element_type stored = iso_onnx_type(type)->stored;
    return stored.kind == STORED_SIGNED || stored.kind == STORED_UNSIGNED;
}
static inline bool is_float_type(onnx_type type) {
    return !is_integer_type(type) && type != ONNX_BOOL;
}
static inline iso_dtype inner_dtype(onnx_type type) {
    return is_integer_type(type) ? ISO_I64 : ISO_F32;
}
/* What callers give and get: the same as a file of that type loads as. */
static inline iso_dtype outer_dtype(onnx_type type) {
    return iso_loaded_dtype(iso_onnx_type(type)->stored);
}

/* Uses up t, and gives the values that `type` can hold: rounded, wrapped, or 0 and 1. */
iso_tensor *iso_onnx_cast(iso_tensor *t, onnx_type type);

#endif
