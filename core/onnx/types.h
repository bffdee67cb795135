/* ONNX's numbers for element types. */
#ifndef ISO_ONNX_TYPES_H
#define ISO_ONNX_TYPES_H

#include "onnx/schema.h"
#include "tensor/dtype.h"

enum { ONNX_FLOAT = 1, ONNX_STRING = 8 };

/* Finds the type that a file's number stands for, or refuses it by name. */
iso_problem *iso_onnx_dtype(uint64_t number, iso_dtype *dtype);

/* The field in which a TensorProto lists values that are not raw. */
static inline int list_field_of(iso_dtype dtype) {
    switch (dtype) {
    case ISO_F32: return TENSOR_FLOATS;
    case ISO_F64: return TENSOR_DOUBLES;
    case ISO_I64: return TENSOR_INT64S;
    case ISO_U32:
    case ISO_U64: return TENSOR_UINT64S;
    default: return TENSOR_INT32S;
    }
}

#endif
