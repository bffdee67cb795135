/* Moving elements. The type is kept, and negative axes count from the end. */
#ifndef ISOTENSOR_SHAPING_H
#define ISOTENSOR_SHAPING_H

#include "base.h"

/* Keeps the row-major order. One extent may be -1. */
ISO_API iso_tensor *iso_reshape(iso_tensor *t, iso_dims shape);
/* The result's axis i is t's axis order[i]. */
ISO_API iso_tensor *iso_transpose(iso_tensor *t, iso_dims order);
ISO_API iso_tensor *iso_swap_axes(iso_tensor *t, int a, int b);
ISO_API iso_tensor *iso_broadcast_to(iso_tensor *t, iso_dims shape);
ISO_API iso_tensor *iso_flip(iso_tensor *t, iso_dims axes);

/* `count` elements from `start`, every `step`-th. Out of range fails. */
ISO_API iso_tensor *iso_slice(iso_tensor *t, int axis, int64_t start, int64_t count, int64_t step);
/* `target` with `part` written over it, from `start` along the axis. */
ISO_API iso_tensor *iso_set_slice(iso_tensor *target, int axis, int64_t start, iso_tensor *part);
ISO_API iso_tensor *iso_concat(iso_tensors parts, int axis);
/* NumPy's take. */
ISO_API iso_tensor *iso_gather(iso_tensor *t, iso_tensor *indices, int axis);

/* `before` and `after` hold a count for each axis. iso_pad_edge repeats the nearest element. */
ISO_API iso_tensor *iso_pad(iso_tensor *t, iso_dims before, iso_dims after, float value);
ISO_API iso_tensor *iso_pad_edge(iso_tensor *t, iso_dims before, iso_dims after);

#endif
