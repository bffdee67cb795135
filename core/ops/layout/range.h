/* Evenly spaced numbers. */
#ifndef ISO_OPS_LAYOUT_RANGE_H
#define ISO_OPS_LAYOUT_RANGE_H

#include "ops/operation.h"

/* Its params are the count, an int64_t. Operands: the first number and the spacing, each a single
 * element of the result's type. */
extern const operation iso_range_op;

#endif
