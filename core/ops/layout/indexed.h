/* Reading and writing at the positions that a tensor lists. Operands: data, indices, updates. */
#ifndef ISO_OPS_LAYOUT_INDEXED_H
#define ISO_OPS_LAYOUT_INDEXED_H

#include "ops/operation.h"

/* Its params are the axis, an int. The result has the shape of the indices. */
extern const operation iso_gather_elements_op;

/* The last axis of the indices holds tuples, each of which picks a block of the data. */
typedef struct tuple_params {
    int batch_dims;
    int reduction; /* 0 to replace, or 1 + a scalar_operation */
} tuple_params;

extern const operation iso_gather_nd_op, iso_scatter_nd_op;

#endif
