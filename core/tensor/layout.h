/* How a tensor's elements lie in memory. */
#ifndef ISO_TENSOR_LAYOUT_H
#define ISO_TENSOR_LAYOUT_H

#include "tensor/tensor.h"

/* Channels-last is for [..., C, H, W]: the channels of a pixel are adjacent, and all pixels are the
 * same distance apart, which may be more than C when the tensor is part of a wider one. */
typedef enum layout { ANY_LAYOUT, ROW_MAJOR, CHANNELS_LAST } layout;

/* Axes of extent 1 may have any stride, and an empty tensor has every layout. */
bool iso_has_layout(const iso_tensor *t, layout wanted);
/* Sets gapless strides for t's shape. */
void iso_set_layout(iso_tensor *t, layout wanted);
/* Sets gapless strides that order t's axes as those of `model`, of the same rank, are ordered. */
void iso_set_layout_like(iso_tensor *t, const iso_tensor *model);
/* Whether two tensors put each element at the same distance from their first. */
bool iso_same_layout(const iso_tensor *a, const iso_tensor *b);
/* Whether the elements fill one stretch of memory, each once, with the axes in any order. */
bool iso_is_gapless(const iso_tensor *t);
/* The elements that t holds before any broadcast. */
ptrdiff_t iso_stored_count(const iso_tensor *t);
/* The distance between pixels of a channels-last tensor. */
ptrdiff_t iso_pixel_stride(const iso_tensor *t);
/* Makes t channels-last, with its pixels that far apart. */
void iso_set_pixel_stride(iso_tensor *t, ptrdiff_t stride);
/* The strides that read t as if it were broadcast to `shape`. */
void iso_broadcast_strides(const iso_tensor *t, const iso_dims *shape, ptrdiff_t *strides);
/* The offset of item `index`, in row-major order, among the first `rank` axes. */
ptrdiff_t iso_offset_of(const iso_dims *shape, const ptrdiff_t *strides, int rank, ptrdiff_t index);

#endif
