/* Pooling over the last two axes. */
#ifndef ISO_OPS_POOL_H
#define ISO_OPS_POOL_H

#include "ops/operation.h"

/* Pairs are down, then across. No field has a default. */
typedef struct pool_params {
    int kernel[2], stride[2], dilation[2];
    int padding[4];        /* top, left, bottom, right */
    int ceil_mode;         /* a last window may overhang, unless it starts past the input */
    int count_include_pad; /* an average divides by the padding too, but never by an overhang */
} pool_params;

extern const operation iso_max_pool_op, iso_avg_pool_op;
/* Keeps u8 or i8. */
extern const operation iso_byte_max_pool_op;

#endif
