/* Adding overlapping windows up into the signal or image that they cover. */
#ifndef ISO_OPS_VISION_OVERLAP_H
#define ISO_OPS_VISION_OVERLAP_H

#include "ops/operation.h"

/* Tap t of window w lands on w * stride + t * dilation - before, unless that is outside. */
typedef struct overlap_axis {
    int64_t extent, stride, dilation, before;
} overlap_axis;

typedef struct overlap_params {
    overlap_axis at[(ISO_MAX_RANK - 1) / 2];
} overlap_params;

/* Takes [planes, the taps along each axis, the windows along each axis], and gives [planes, the
 * extent of each axis]. Each sum starts at 0, and takes the taps in row-major order. */
extern const operation iso_overlap_add_op;

#endif
