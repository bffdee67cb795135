/* A product's or convolution's node, copied out to be changed and written back. */
#ifndef ISO_GRAPH_PASSES_FUSED_NODE_H
#define ISO_GRAPH_PASSES_FUSED_NODE_H

#include "graph/passes/pass.h"
#include "ops/conv/conv.h"
#include "ops/product/block_matmul.h"
#include "ops/product/matmul.h"

typedef struct fused_node {
    const operation *operation;
    bool is_conv;
    union {
        fusion fused;
        conv_params conv;
        block_matmul_params blocks;
    } params;
    int operands[BLOCK_MATMUL_OPERANDS]; /* which has the most */
} fused_node;

/* False if the node is something else. */
bool iso_read_fused(const compiler *cx, int index, fused_node *f);

static inline void write_fused(compiler *cx, int index, const fused_node *f) {
    int count = f->operation == &iso_block_matmul_op ? BLOCK_MATMUL_OPERANDS : FUSED_OPERANDS;
    iso_rewrite(cx, index, f->operation, &f->params, f->operands, count);
}

#endif
