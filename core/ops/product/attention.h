/* softmax(queries * keys * scale + mask) * values, one head at a time. Only programs use it. */
#ifndef ISO_OPS_ATTENTION_H
#define ISO_OPS_ATTENTION_H

#include "ops/operation.h"

/* [..., queries, depth], [..., depth, keys] and [..., keys, width], none of them empty, with any
 * strides. The mask is optional. The others broadcast to the queries' leading axes. */
enum { QUERIES, KEYS, VALUES, MASK, ATTENTION_OPERANDS };

/* Its params are the scale, a float. */
extern const operation iso_attention_op;

#endif
