/* Determinants, by elimination with row exchanges in double precision. */
#ifndef ISO_OPS_PRODUCT_DETERMINANT_H
#define ISO_OPS_PRODUCT_DETERMINANT_H

#include "ops/operation.h"

/* [..., n, n] floats give [...] of the same type. It has no params. */
extern const operation iso_determinant_op;

#endif
