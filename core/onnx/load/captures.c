/* What a node's branches read from the graph around it, which its list of inputs does not show. */
#include "onnx/load/loader.h"

typedef struct search {
    loader *loader;
    int depth; /* of the scope that holds the node */
    capture *found;
} search;

static void note_read(search *in, const symbol *name) {
    if (name->binding.depth != in->depth || name->binding.producer == NO_PRODUCER) return;
    capture *fresh = iso_onnx_allocate(in->loader->model, 1, sizeof *fresh);
    if (!fresh) return;
    *fresh = (capture){in->found, name->binding.producer};
    in->found = fresh;
}

/* A branch's own names hide those around it. */
static void bind_own_names(loader *l, const scope *s, span branch) {
    EACH(tensor, l, branch, GRAPH_INITIALIZER) {
        iso_onnx_bind(l, s, symbol_at(l, tensor.bytes, TENSOR_NAME), NO_VALUE, NO_PRODUCER);
    }
    EACH(input, l, branch, GRAPH_INPUT) {
        symbol *name = symbol_at(l, input.bytes, PORT_NAME);
        if (name->binding.depth != s->depth) iso_onnx_bind(l, s, name, NO_VALUE, NO_PRODUCER);
    }
    EACH(n, l, branch, GRAPH_NODE) {
        EACH(output, l, n.bytes, NODE_OUTPUT) {
            iso_onnx_bind(l, s, iso_onnx_symbol(l, output.bytes), NO_VALUE, NO_PRODUCER);
        }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as scopes may nest */
static void search_branches(search *in, const scope *outer, span node_bytes) {
    loader *l = in->loader;
    EACH(a, l, node_bytes, NODE_ATTRIBUTE) {
        const field branch = last_field(l, a.bytes, field_of_kind(A_GRAPH));
        if (!branch.number) continue;
        const scope s = iso_onnx_open_scope(l, outer);
        bind_own_names(l, &s, branch.bytes);
        EACH(n, l, branch.bytes, GRAPH_NODE) {
            EACH(input, l, n.bytes, NODE_INPUT) { note_read(in, iso_onnx_symbol(l, input.bytes)); }
            search_branches(in, &s, n.bytes);
        }
        EACH(result, l, branch.bytes, GRAPH_OUTPUT) {
            note_read(in, symbol_at(l, result.bytes, PORT_NAME));
        }
        iso_onnx_close_scope(l, &s);
    }
}

const capture *iso_onnx_captures(loader *l, const scope *s, span node_bytes) {
    search in = {.loader = l, .depth = s->depth};
    search_branches(&in, s, node_bytes);
    return in.found;
}
