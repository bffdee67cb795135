/* The passes, in the order in which they are applied. Each has a file of its name. */
#ifndef ISO_GRAPH_PASSES_PASSES_H
#define ISO_GRAPH_PASSES_PASSES_H

#include "graph/passes/match.h"

// clang-format off
#define EACH_PASS(X) \
    X(recognise_square) X(recognise_silu) X(recognise_gelu) X(recognise_layer_norm) \
    X(recognise_rotary) X(recognise_attention) \
    X(gather_before_widening) X(gather_as_view) X(extend_concatenation) X(merge_batch_norm) \
    X(multiply_in_integers) X(multiply_in_blocks) X(fuse_rescaling) X(fuse_epilogue) X(keep_bytes) \
    X(pack_weights) X(gather_from_packed) X(fuse_inverted_residual) X(fuse_expansion) \
    X(share_quantized_rows) X(chain_elementwise) X(append_in_place)
// clang-format on

#define DECLARE_PASS(name) pass_function iso_##name;
EACH_PASS(DECLARE_PASS)

#endif
