/* Shapes and axes. */
#ifndef ISO_TENSOR_SHAPE_H
#define ISO_TENSOR_SHAPE_H

#include "tensor/dtype.h"

/* For messages: iso_dims_text(shape).text is "[2, 3]" until the end of the statement. */
typedef struct dims_text {
    char text[ISO_MAX_RANK * 22 + 8];
} dims_text;

dims_text iso_dims_text(iso_dims dims);

/* Refuses a list whose length is not 0 to ISO_MAX_RANK. Check a caller's list before reading it. */
iso_problem *iso_check_rank(const char *operation, iso_dims dims);
/* Also refuses negative extents, and extents whose non-zero product overflows as bytes. Once this
 * has passed, every extent, count and stride fits a ptrdiff_t. */
iso_problem *iso_check_shape(const char *operation, iso_dims shape, iso_dtype dtype);

/* The product of the extents from axis `begin` up to `end`, or of all, for a checked shape. */
ptrdiff_t iso_extent_product(const iso_dims *shape, int begin, int end);
static inline ptrdiff_t shape_count(const iso_dims *shape) {
    return iso_extent_product(shape, 0, shape->rank);
}

bool iso_same_dims(const iso_dims *a, const iso_dims *b);
/* False if the shapes do not broadcast. `result` may be one of them. */
bool iso_broadcast_shapes(const iso_dims *a, const iso_dims *b, iso_dims *result);

/* Turns an axis that may count from the end into one that counts from the start. */
iso_problem *iso_resolve_axis(const char *operation, int64_t axis, int rank, int *resolved);
/* The same for a list, in place. An axis out of bounds is reported before a duplicate. */
iso_problem *iso_resolve_axes(const char *operation, iso_dims *axes, int rank);

#endif
