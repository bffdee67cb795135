/* Picking along an axis by a tensor of indices. */
#ifndef ISO_OPS_GATHER_H
#define ISO_OPS_GATHER_H

#include "ops/operation.h"

/* Its params are the axis from the start, an int. Operands: the tensor, and i64 indices that may be
 * negative. */
extern const operation iso_gather_op;

#endif
