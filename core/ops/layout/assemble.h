/* Operations that put a tensor together from parts. Axes in params count from the start. */
#ifndef ISO_OPS_ASSEMBLE_H
#define ISO_OPS_ASSEMBLE_H

#include "ops/operation.h"

/* Its params are the axis, an int. A part that already lies at its place is not copied. */
extern const operation iso_concat_op;

typedef struct set_slice_params {
    int64_t axis, start;
} set_slice_params;

/* Operands: target, part. */
extern const operation iso_set_slice_op;

/* The index is row-major. The value is given in both types. */
typedef struct write_flat_params {
    int64_t index, as_i64;
    float as_f32;
    int zero; /* in place of a gap */
} write_flat_params;

extern const operation iso_write_flat_op;

#endif
