/* Sums, means and extremes over any axes. */
#ifndef ISO_OPS_REDUCE_H
#define ISO_OPS_REDUCE_H

#include "ops/operation.h"

typedef enum reduction { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN } reduction;

typedef struct reduce_params {
    unsigned axes; /* a bit per axis; with none, each element is reduced alone */
    int keepdim;
} reduce_params;

/* Indexed by reduction. All but the mean keep i64, where the maximum of no elements is INT64_MIN
 * and the minimum is INT64_MAX. */
extern const operation iso_reduce_ops[REDUCE_MIN + 1];

static inline bool is_reduce(const operation *op) {
    return op && op->compute == iso_reduce_ops[0].compute;
}
static inline reduction reduction_of(const operation *op) {
    return (reduction)(op - iso_reduce_ops);
}

/* iso_sum_dims for any reduction. `name` is the caller's, for a problem with the axes. */
iso_tensor *iso_reduce(const char *name, reduction kind, iso_tensor *t, iso_dims axes,
                       bool keepdim);

#endif
