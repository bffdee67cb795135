/* Private records that apply a plain C function to one element at a time: for integer arithmetic
 * and the rare operators, where exactness and size count for more than speed. */
#ifndef ISO_ONNX_SCALAR_H
#define ISO_ONNX_SCALAR_H

#include "ops/operation.h"

typedef union scalar {
    int64_t integer;
    float real;
} scalar;

/* Combines y into *x. Gives NULL, or why it cannot. */
typedef const char *scalar_function(scalar *x, scalar y);

/* These keep the type, and use up the tensors. */
iso_tensor *iso_onnx_map(iso_tensor *t, scalar_function *function, scalar argument);
/* The operands broadcast. */
iso_tensor *iso_onnx_combine(iso_tensor *a, iso_tensor *b, scalar_function *function);

typedef enum fold_kind { FOLD_TOTAL, FOLD_RUNNING, FOLD_RUNNING_EXCLUSIVE } fold_kind;

/* Combines the elements along an axis into `start`, in order. A total keeps an extent of 1. */
iso_tensor *iso_onnx_fold(iso_tensor *t, int axis, fold_kind kind, scalar_function *function,
                          scalar start);

typedef enum scalar_operation { SCALAR_ADD, SCALAR_MUL, SCALAR_MAX, SCALAR_MIN } scalar_operation;

scalar_function *iso_onnx_scalar_function(scalar_operation which, iso_dtype dtype);

/* The element that lies `offset` elements after the first. */
static inline scalar load_scalar(const iso_tensor *t, ptrdiff_t offset) {
    if (t->dtype == ISO_I64) return (scalar){.integer = ((const int64_t *)t->data)[offset]};
    return (scalar){.real = ((const float *)t->data)[offset]};
}
static inline void store_scalar(const iso_tensor *t, ptrdiff_t offset, scalar value) {
    if (t->dtype == ISO_I64)
        ((int64_t *)t->data)[offset] = value.integer;
    else
        ((float *)t->data)[offset] = value.real;
}

#endif
