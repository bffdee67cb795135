/* Resampling the last two axes. */
#ifndef ISO_OPS_RESIZE_H
#define ISO_OPS_RESIZE_H

#include "ops/operation.h"

#include <isotensor/layers.h>

/* Its params are the scale, an int. */
extern const operation iso_upsample_op;

typedef struct resize_params {
    int64_t height, width;
    iso_resize_mode mode;
    int zero; /* in place of a gap */
} resize_params;

extern const operation iso_resize_op;

#endif
