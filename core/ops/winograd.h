/* 3x3 convolution with fewer multiplications. It rounds differently, so only programs use it. */
#ifndef ISO_OPS_WINOGRAD_H
#define ISO_OPS_WINOGRAD_H

#include "ops/conv.h"

/* The side of the tile that suits a convolution, 2 or 4; or 0 if it is better computed directly. */
int iso_winograd_tile(const conv_params *p, const iso_dims *weights, const iso_dims *result);

/* Its params are that side, an int. The result is iso_winograd_op's PACKED operand. */
extern const operation iso_pack_winograd_op;
/* Otherwise as iso_conv2d_op. */
extern const operation iso_winograd_op;

#endif
