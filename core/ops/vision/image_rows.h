/* For operations over the last two axes that make their result a row at a time. */
#ifndef ISO_OPS_IMAGE_ROWS_H
#define ISO_OPS_IMAGE_ROWS_H

#include "ops/operation.h"

/* A row of pixels of adjacent channels. A row-major operand is taken as images of one channel,
 * whose pixels are adjacent. Strides are in elements. */
typedef struct image_row {
    const void *image; /* of the operand */
    void *to;          /* row y of the result */
    ptrdiff_t y, channels;
    ptrdiff_t from_row, from_pixel, to_row, to_pixel;
    bool follows; /* this worker has just made row y - 1 */
    void *scratch;
} image_row;

/* The height (0) or width (1). */
static inline int64_t side_of(const iso_tensor *t, int side) {
    return t->shape.at[t->shape.rank - 2 + side];
}

/* The bytes for `count` items. It saturates, because a rule calls it before the result's shape is
 * checked. */
static inline ptrdiff_t bytes_for(int64_t count, size_t item_size) {
    ptrdiff_t bytes = 0;
    return __builtin_mul_overflow(count, (ptrdiff_t)item_size, &bytes) ? PTRDIFF_MAX : bytes;
}

/* For a rule: refuses an operand of fewer than two axes. */
iso_problem *iso_check_image(const call *c);
/* For a rule: gives the result its shape, and keeps it channels-last or else row-major. Returns the
 * channels that each row will have. */
ptrdiff_t iso_resize_result(call *c, int64_t height, int64_t width);

/* `cost` is per element of the result. */
void iso_make_rows(const call *c, ptrdiff_t cost, void (*make)(const call *, const image_row *));

#endif
