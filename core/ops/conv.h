/* Convolutions. The operands are INPUT (CHW or NCHW), WEIGHTS and an optional BIAS. */
#ifndef ISO_OPS_CONV_H
#define ISO_OPS_CONV_H

#include "ops/fusion.h"

/* iso_conv_options with the defaults filled in. */
typedef struct conv_params {
    fusion fused;
    int stride[2], dilation[2], padding[4], output_padding[2];
    int groups;
} conv_params;

extern const operation iso_conv2d_op, iso_conv_transpose2d_op;

#endif
