#include "tensor/shape.h"

#include "tensor/problem.h"

#include <stdio.h>

iso_dims iso_dims_of(const int64_t *values, int count) {
    iso_dims dims = {.rank = values || !count ? count : -1};
    for (int i = 0; i < dims.rank && i < ISO_MAX_RANK; i++) dims.at[i] = values[i];
    return dims;
}

dims_text iso_dims_text(iso_dims dims) {
    dims_text result = {"["};
    size_t length = 1;
    for (int i = 0; i < dims.rank && i < ISO_MAX_RANK; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%lld",
                                   i ? ", " : "", (long long)dims.at[i]);
    result.text[length] = ']';
    return result;
}

iso_problem *iso_check_rank(const char *operation, iso_dims dims) {
    if (dims.rank >= 0 && dims.rank <= ISO_MAX_RANK) return NULL;
    return iso_problem_new(dims.rank < 0 ? ISO_INVALID_ARGUMENT : ISO_LIMIT_EXCEEDED,
                           "%s: rank %d is outside the limit of 0 to %d", operation, dims.rank,
                           ISO_MAX_RANK);
}

iso_problem *iso_check_shape(const char *operation, iso_dims shape, iso_dtype dtype) {
    iso_problem *problem = iso_check_rank(operation, shape);
    if (problem) return problem;
    ptrdiff_t bytes = dtype_size(dtype);
    bool overflows = false;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.at[i] < 0)
            return iso_problem_new(ISO_INVALID_ARGUMENT, "%s: shape %s has a negative extent",
                                   operation, iso_dims_text(shape).text);
        if (shape.at[i]) overflows |= __builtin_mul_overflow(bytes, shape.at[i], &bytes);
    }
    if (!overflows) return NULL;
    return iso_problem_new(ISO_LIMIT_EXCEEDED, "%s: shape %s is too large for one tensor",
                           operation, iso_dims_text(shape).text);
}

ptrdiff_t iso_extent_product(const iso_dims *shape, int begin, int end) {
    ptrdiff_t product = 1;
    for (int i = begin; i < end; i++) product *= (ptrdiff_t)shape->at[i];
    return product;
}

bool iso_same_dims(const iso_dims *a, const iso_dims *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->at[i] != b->at[i]) return false;
    return true;
}

bool iso_broadcast_shapes(const iso_dims *a, const iso_dims *b, iso_dims *result) {
    iso_dims joint = a->rank > b->rank ? *a : *b;
    const iso_dims *shorter = a->rank > b->rank ? b : a;
    for (int i = 0; i < shorter->rank; i++) {
        int64_t *extent = &joint.at[joint.rank - shorter->rank + i];
        if (*extent == 1) *extent = shorter->at[i];
        if (shorter->at[i] != 1 && shorter->at[i] != *extent) return false;
    }
    *result = joint;
    return true;
}

iso_problem *iso_resolve_axis(const char *operation, int64_t axis, int rank, int *resolved) {
    if (axis < -rank || axis >= rank)
        return iso_problem_new(ISO_AXIS_OUT_OF_BOUNDS, "%s: axis %lld is out of bounds for rank %d",
                               operation, (long long)axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return NULL;
}

iso_problem *iso_resolve_axes(const char *operation, iso_dims *axes, int rank) {
    iso_problem *problem = iso_check_rank(operation, *axes);
    unsigned seen = 0;
    int repeated = -1;
    for (int i = 0; !problem && i < axes->rank; i++) {
        int axis = 0;
        problem = iso_resolve_axis(operation, axes->at[i], rank, &axis);
        if (repeated < 0 && seen >> axis & 1) repeated = axis;
        seen |= 1U << axis;
        axes->at[i] = axis;
    }
    if (problem || repeated < 0) return problem;
    return iso_problem_new(ISO_DUPLICATE_AXIS, "%s: axis %d is given twice", operation, repeated);
}
