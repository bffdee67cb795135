/* Where the largest element of each pooling window lies. */
#ifndef ISO_OPS_VISION_POOL_INDICES_H
#define ISO_OPS_VISION_POOL_INDICES_H

#include "ops/operation.h"

enum { MAX_POOLED_AXES = 3 };

typedef struct pooled_axis {
    int64_t windows;
    int kernel, stride, dilation, before;
} pooled_axis;

typedef struct pool_indices_params {
    pooled_axis at[MAX_POOLED_AXES]; /* for the axes after the batch and the channels */
    int64_t is_column_major;         /* within a channel, the first of those axes counts fastest */
} pool_indices_params;

/* Gives indices into the flattened operand, which may have any type. The first of equal elements
 * wins, and a NaN beats every number. It fails on a window that holds only padding. */
extern const operation iso_pool_indices_op;

#endif
