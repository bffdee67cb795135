/* What the Reduce operators share. */
#ifndef ISO_ONNX_LOWER_REDUCTIONS_H
#define ISO_ONNX_LOWER_REDUCTIONS_H

#include "onnx/lower/lowering.h"
#include "ops/reduce/reduce.h"

/* From the axes, keepdims and noop_with_empty_axes. */
reduce_params iso_node_reduction(lowering *l);

#endif
