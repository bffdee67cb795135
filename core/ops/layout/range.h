/* Evenly spaced numbers. */
#ifndef ISO_OPS_LAYOUT_RANGE_H
#define ISO_OPS_LAYOUT_RANGE_H

#include "ops/operation.h"

/* Its params are the count, an int64_t. Operands: the first number and the spacing, each a single
 * element of the result's type. */
extern const operation iso_range_op;

static inline iso_tensor *integer_scalar(int64_t value) {
    return iso_from_list_i64((iso_dims){0}, &value, 1);
}
/* `count` integers from `start`, an i64 of rank 0. */
iso_tensor *iso_count_from(iso_tensor *start, int64_t count);

#endif
