/* The records that only training uses. `g` is the gradient of the forward operation's result. */
#ifndef ISO_TRAIN_OPS_RECORDS_H
#define ISO_TRAIN_OPS_RECORDS_H

#include "kernels/training.h"
#include "ops/conv/conv.h"
#include "ops/vision/pool.h"

/* A view of its operand, at which gradients stop. */
extern const operation iso_detach_op;

/* The gradient of an activation or a clamp. `at` is its operand, or its result where the slope
 * follows that. */
iso_tensor *iso_times_slope(iso_tensor *g, iso_tensor *at, mapping m);

/* Gradients along the last axis: of a softmax with result y, and of a layer norm or an RMS norm. */
iso_tensor *iso_softmax_gradient(iso_tensor *g, iso_tensor *y);
iso_tensor *iso_norm_gradient(iso_tensor *g, iso_tensor *x, iso_tensor *weight, float eps,
                              bool centers);

/* These take matrices, and vectors with a number per column. */

/* [2, columns]: the means, and the mean squares of the distances from them. */
iso_tensor *iso_column_moments(iso_tensor *x);
/* [2, columns]: the sums of g, and of g * (x - center). */
iso_tensor *iso_column_sums(iso_tensor *g, iso_tensor *x, iso_tensor *center);
/* (x - center) * scale + shift + g * gain. */
enum { RESCALED, CENTER, SCALE, SHIFT, ADDEND, GAIN };
extern const operation iso_rescale_op;
/* The same without g. The center is x's mean, and the scale has the further operand
 * 1 / sqrt(variance + eps) as a factor. The gradient of x allows for how both follow x. */
enum { INVERSE_DEVIATION = ADDEND };
extern const operation iso_standardize_op;

/* A matrix with a column for each place along the axis, and the way back to a shape. Neither copies
 * if that axis is the innermost in memory. */
iso_tensor *iso_as_columns(iso_tensor *t, int axis);
iso_tensor *iso_from_columns(iso_tensor *matrix, iso_dims shape, int axis);

/* Each row's loss. Operands: the logits [N, C], their log_softmax, and the classes [N]. Only the
 * last two are read, and the whole gradient goes to the first. Its params are the smoothing. */
extern const operation iso_cross_entropy_op;
/* The logits' gradient. Operands: g [N], and then as above. */
extern const operation iso_cross_entropy_gradient_op;

/* The gradient of the weights, of this shape, for a convolution of x. */
iso_tensor *iso_conv_weight_gradient(iso_tensor *g, iso_tensor *x, const conv_params *p,
                                     const iso_dims *weights);
/* The gradient of x. A maximum's goes to the first of the window's largest elements. */
iso_tensor *iso_pool_gradient(iso_tensor *g, iso_tensor *x, const pool_params *p, bool is_max);

/* The gradients of gather and of gather by element: zeros of the shape, to which each part of g is
 * added at its index, in row-major order. */
iso_tensor *iso_add_at(iso_tensor *g, iso_tensor *indices, int axis, const iso_dims *shape,
                       bool by_element);

/* For a rule: the result is like the first operand, and all are row-major f32. */
static inline void take_row_major_floats(call *c) {
    c->out.shape = c->in[0]->shape;
    c->needs_f32 = OPERAND(c->count) - 1;
    for (int i = 0; i < c->count; i++) c->needs_layout[i] = ROW_MAJOR;
}

static inline const float *floats_of(const call *c, int operand) { return c->in[operand]->data; }

#endif
