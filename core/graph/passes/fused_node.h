/* A product's or convolution's node, copied out to be changed and written back. */
#ifndef ISO_GRAPH_PASSES_FUSED_NODE_H
#define ISO_GRAPH_PASSES_FUSED_NODE_H

#include "graph/passes/pass.h"
#include "ops/conv/conv.h"
#include "ops/product/matmul.h"

typedef struct fused_node {
    const operation *operation;
    bool is_conv;
    union {
        fusion fused;
        conv_params conv;
    } params;
    int operands[FUSED_OPERANDS];
} fused_node;

/* False if the node is something else. */
bool iso_read_fused(const compiler *cx, int index, fused_node *f);

static inline void write_fused(compiler *cx, int index, const fused_node *f) {
    iso_rewrite(cx, index, f->operation, &f->params, f->operands, FUSED_OPERANDS);
}

#endif
