/* The norms that several families use. */
#ifndef ISO_ONNX_LOWER_NORMS_H
#define ISO_ONNX_LOWER_NORMS_H

#include "onnx/lower/lowering.h"

/* The norm that the attribute `p` names, over a bit per axis. Those axes stay, with extent 1. */
iso_tensor *iso_node_lp_norm(lowering *l, iso_tensor *t, unsigned axes);

#endif
