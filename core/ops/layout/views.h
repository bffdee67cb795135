/* Operations that only change shape and strides. Axes in params count from the start. */
#ifndef ISO_OPS_VIEWS_H
#define ISO_OPS_VIEWS_H

#include "ops/operation.h"

/* The params of each are an iso_dims: the shape (which may hold a -1), the order, the shape, the
 * axes. iso_swap_axes makes a transpose. */
extern const operation iso_reshape_op, iso_transpose_op, iso_broadcast_op, iso_flip_op;

/* The step may be negative, but not 0. */
typedef struct slice_params {
    int64_t start, count, step;
    int64_t axis;
} slice_params;

extern const operation iso_slice_op;

/* Refuses a shape that does not broadcast to exactly the other. */
iso_problem *iso_check_broadcast(const char *operation, const iso_dims *from, const iso_dims *to);

#endif
