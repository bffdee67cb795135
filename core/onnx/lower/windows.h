/* What the quantized operators borrow from Conv and the pools. */
#ifndef ISO_ONNX_LOWER_WINDOWS_H
#define ISO_ONNX_LOWER_WINDOWS_H

#include "onnx/lower/lowering.h"
#include "ops/conv/conv.h"

/* For a convolution along one or two axes, whose weights are that operand. */
conv_params iso_onnx_conv_params(lowering *l, int weights);
/* Uses up x, which has the shape of operand 0. The operator's variant says whether to average. */
iso_tensor *iso_onnx_pool(lowering *l, iso_tensor *x);

#endif
