/* Matrix products. The operands are INPUT, WEIGHTS and an optional BIAS; the params a `fusion`. */
#ifndef ISO_OPS_MATMUL_H
#define ISO_OPS_MATMUL_H

#include "ops/product/fusion.h"

/* As traced, neither has an activation, and matmul has no bias. */
extern const operation iso_matmul_op, iso_linear_op;

/* Packs a matrix, [depth, columns] with any strides, to be their PACKED operand. Further axes in
 * front hold further matrices. */
extern const operation iso_pack_matrix_op;
/* Uses up such matrices, and packs them. Those of 16-bit floats stay so. */
iso_tensor *iso_pack_matrices(iso_tensor *t);

#endif
