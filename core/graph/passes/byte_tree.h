/* A byte tree is a set of nodes that only move dequantized bytes about. The same moves can be made
 * on the bytes themselves. */
#ifndef ISO_GRAPH_PASSES_BYTE_TREE_H
#define ISO_GRAPH_PASSES_BYTE_TREE_H

#include "graph/passes/pass.h"
#include "ops/elementwise/quantize.h"

/* Whether a quantize or dequantize node is for bytes, with one constant scale and zero point. The
 * scale must be positive and far from float's limits, so that rounding keeps order and gives a
 * dequantized byte back. */
bool iso_read_quantization(const compiler *cx, int index, quantization *q);

/* A node that one other reads, and that only copies or picks the elements of its first operand. */
bool iso_only_moves(const compiler *cx, int index);

/* The dequantize node at the end of the tree's first branch, or NO_NODE. */
int iso_first_leaf(const compiler *cx, int index);
/* Whether the node could give its values as bytes with that quantization. With `may_round`, they
 * may be rounded to it. */
bool iso_is_byte_tree(const compiler *cx, int index, const quantization *q, bool may_round);
/* Whether it could give them exactly, with the quantization of its first leaf. */
bool iso_read_byte_tree(const compiler *cx, int index, quantization *q);
/* Rewrites such a tree, and gives the node with the bytes. Its reader must be rewritten too. */
int iso_tree_as_bytes(compiler *cx, int index, const quantization *q);

static inline iso_dtype byte_type(const quantization *q) { return q->is_signed ? ISO_I8 : ISO_U8; }

#endif
