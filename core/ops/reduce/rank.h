/* Finding the best elements along an axis. Axes in params count from the start. */
#ifndef ISO_OPS_RANK_H
#define ISO_OPS_RANK_H

#include "ops/operation.h"

/* A NaN beats every number, as in NumPy. */
typedef struct argmax_params {
    int axis;
    int keepdim;
    int last; /* ties go to the highest index */
} argmax_params;

extern const operation iso_argmax_op, iso_argmin_op;

/* A NaN comes after every number, and ties go to the lowest index. */
typedef struct top_k_params {
    int64_t k;
    int axis;
    int smallest;
} top_k_params;

extern const operation iso_top_k_op, iso_arg_top_k_op;

#endif
