/* The sliding window that a node's attributes describe, and what other operators borrow from Conv
 * and the pools. */
#ifndef ISO_ONNX_LOWER_WINDOWS_H
#define ISO_ONNX_LOWER_WINDOWS_H

#include "onnx/lower/lowering.h"
#include "ops/conv/conv.h"

#define WINDOW AUTO_PAD, DILATIONS, KERNEL_SHAPE, PADS, STRIDES

enum { MAX_WINDOW_AXES = 3 };

typedef struct window_axis {
    int kernel, stride, dilation, before, after, output_padding;
} window_axis;

typedef struct window {
    int rank;
    window_axis at[MAX_WINDOW_AXES];
} window;

static inline int64_t reach_of(window_axis a) { return (int64_t)(a.kernel - 1) * a.dilation + 1; }

/* For an input of shape `x`. The kernel's size comes from the shape of the filters, or from
 * kernel_shape if that is NULL. */
window iso_node_window(lowering *l, iso_dims x, const iso_dims *filters, bool is_transposed);
/* [count, kernel]: i * stride + tap * dilation, with i counting from `first`. */
iso_tensor *iso_onnx_tap_positions(lowering *l, int64_t first, int64_t count, int stride,
                                   int kernel, int dilation);
/* Checks at loading, for a window whose size the weights give and for one with kernel_shape. */
void iso_node_check_window(lowering *l);
void iso_node_check_pool(lowering *l);

/* For a convolution along one or two axes, whose weights are that operand. */
conv_params iso_onnx_conv_params(lowering *l, int weights);
/* Uses up x, which has the shape of operand 0. The operator's variant says whether to average. */
iso_tensor *iso_onnx_pool(lowering *l, iso_tensor *x);

#endif
