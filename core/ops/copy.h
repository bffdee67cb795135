/* Copying elements between layouts. */
#ifndef ISO_OPS_COPY_H
#define ISO_OPS_COPY_H

#include "ops/operation.h"

/* Its params are a `layout`. A view if the operand has that layout already. */
extern const operation iso_relayout_op;

/* Uses up t, and gives the same values with `data` in row-major order. */
iso_tensor *iso_row_major(iso_tensor *t);

/* Copies between tensors of one shape and type, with any strides, on the call's threads. */
void iso_copy_elements(const call *c, const iso_tensor *to, const iso_tensor *from);

#endif
