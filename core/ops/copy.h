/* Copying elements between layouts. */
#ifndef ISO_OPS_COPY_H
#define ISO_OPS_COPY_H

#include "kernels/typed.h"
#include "ops/operation.h"

#include <string.h>

/* A memcpy for loops that move items of any size. The usual size costs no call. */
static inline void copy_item(void *to, const void *from, ptrdiff_t bytes) {
    bytes == sizeof(float) ? memcpy(to, from, sizeof(float)) : memcpy(to, from, (size_t)bytes);
}

/* The kernels' name for a type. */
stored_as iso_stored_as(iso_dtype dtype);
/* For a computation: iso_convert, on vectors where it can be. */
void iso_convert_row(const call *c, element_row to, element_row from, ptrdiff_t count);

/* Its params are a `layout`. A view if the operand has that layout already. */
extern const operation iso_relayout_op;

/* Its params are the `iso_dtype` to give. A view if the operand has that type already. */
extern const operation iso_cast_op;

/* Uses up t, and gives the same values with `data` in row-major order. */
iso_tensor *iso_row_major(iso_tensor *t);

/* Copies on the call's threads, with any strides, broadcasting and casting `from` as needed. It
 * does nothing when the elements already lie at their place. */
void iso_copy_elements(const call *c, const iso_tensor *to, const iso_tensor *from);

#endif
