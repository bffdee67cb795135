/* The convolution of bytes. integer_layer.h lists its operands. */
#ifndef ISO_OPS_INTEGER_CONV_H
#define ISO_OPS_INTEGER_CONV_H

#include "ops/conv/conv.h"
#include "ops/product/integer_layer.h"

typedef struct integer_conv_params {
    conv_params conv;
    integer_result result;
    /* The result is [N, C, 1, W], and is given as [N, C, W]. It then takes no residual. */
    int32_t is_line;
} integer_conv_params;

extern const operation iso_integer_conv_op;

/* How its weights must be packed. */
integer_packing iso_integer_conv_packing(const conv_params *p, const iso_dims *weights);

#endif
