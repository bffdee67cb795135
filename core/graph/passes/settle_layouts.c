/* Activations stay as the operation before left them, which after a convolution is channels-last.
 * This pass asks each rule again, now that the graph is final, and inserts a copy only where an
 * operation, or the program's caller, needs another layout. */
#include "graph/passes/pass.h"
#include "ops/copy.h"

#include <stdlib.h>
#include <string.h>

/* An old node's counterpart in the new graph, in each layout that it is needed in. */
typedef struct versions {
    int in[CHANNELS_LAST + 1];
} versions;

typedef struct settling {
    compiler *cx;
    graph old;
    versions *versions;
    int *operands;
    const iso_tensor **in;
} settling;

static int added(const settling *s, int index) {
    if (index == NO_NODE && !s->cx->problem) s->cx->problem = iso_out_of_memory("compile");
    return index;
}

/* The same, for the counterpart of an old node. */
static int added_for(const settling *s, const node *old, int index) {
    if (added(s, index) == NO_NODE) return NO_NODE;
    node *n = node_at(s->cx, index);
    n->origin = old->origin;
    n->sketched = old->sketched;
    n->is_rewritten = old->is_rewritten;
    return index;
}

static int add_relayout(const settling *s, int source, layout wanted) {
    compiler *cx = s->cx;
    const iso_tensor *value = &node_at(cx, source)->value;
    if (iso_is_constant(cx, source) && !iso_outgrows(cx->trace, value, &value, 1))
        return iso_add_constant(
            cx, iso_operate(&iso_relayout_op, &wanted, ISO_TENSORS(iso_constant_at(cx, source))));
    iso_tensor result = {.dtype = value->dtype, .shape = value->shape, .workers = value->workers};
    iso_set_layout(&result, wanted);
    return added(
        s, iso_graph_add_operation(cx->graph, &iso_relayout_op, &wanted, &source, 1, &result));
}

static int version_of(const settling *s, int old, layout wanted) {
    if (old == NO_NODE || s->cx->problem) return NO_NODE;
    int *in = s->versions[old].in;
    const node *n = &s->old.nodes[old];
    if (in[ANY_LAYOUT] == NO_NODE) /* a constant, at its first use */
        in[ANY_LAYOUT] = added_for(s, n, iso_graph_add_constant(s->cx->graph, &n->value));
    if (s->cx->problem || iso_has_layout(&node_at(s->cx, in[ANY_LAYOUT])->value, wanted))
        return in[ANY_LAYOUT];
    if (in[wanted] == NO_NODE) in[wanted] = add_relayout(s, in[ANY_LAYOUT], wanted);
    return in[wanted];
}

/* Gives each operand the layout that the rule asks for, and asks again until all agree. */
static call settled_call(const settling *s, const node *n) {
    compiler *cx = s->cx;
    for (int i = 0; i < n->operand_count; i++)
        s->operands[i] = version_of(s, n->operands[i], ANY_LAYOUT);
    call c = {0};
    for (bool is_settled = false; !is_settled && !cx->problem;) {
        cx->problem = iso_graph_ask_rule(cx->graph, n, s->operands, cx->kernels, s->in, &c);
        is_settled = true;
        for (int i = 0; !cx->problem && i < c.count && i < MAX_OPERANDS; i++) {
            if (s->operands[i] == NO_NODE ||
                iso_has_layout(&node_at(cx, s->operands[i])->value, c.needs_layout[i]))
                continue;
            s->operands[i] = version_of(s, n->operands[i], c.needs_layout[i]);
            is_settled = false;
        }
    }
    return c;
}

static int add_operation(const settling *s, const node *n) {
    call c = settled_call(s, n);
    if (s->cx->problem) return NO_NODE;
    c.out.workers = n->value.workers;
    bool is_placed = n->host != NO_NODE && !c.is_view &&
                     iso_has_layout(&c.out, n->host_pixel_stride ? CHANNELS_LAST : ROW_MAJOR);
    if (is_placed && n->host_pixel_stride) iso_set_pixel_stride(&c.out, n->host_pixel_stride);
    int index = added_for(s, n,
                          iso_graph_add_operation(s->cx->graph, n->operation, n->params,
                                                  s->operands, c.count, &c.out));
    if (index != NO_NODE && is_placed) {
        node_at(s->cx, index)->host = n->host; /* settle() renumbers it for the new graph */
        node_at(s->cx, index)->host_offset = n->host_offset;
        node_at(s->cx, index)->host_pixel_stride = n->host_pixel_stride;
    }
    return index;
}

static bool lies_inside(const node *part, const iso_tensor *whole) {
    if (!part->host_pixel_stride) return iso_has_layout(whole, ROW_MAJOR);
    iso_tensor place = *whole;
    place.shape = part->value.shape;
    return iso_same_layout(&part->value, &place) && iso_has_layout(whole, CHANNELS_LAST);
}

static void settle(settling *s) {
    compiler *cx = s->cx;
    for (int i = 0; i < s->old.count && !cx->problem; i++) {
        const node *n = &s->old.nodes[i];
        int *index = &s->versions[i].in[ANY_LAYOUT];
        if (n->kind == INPUT_NODE)
            *index = added(s, iso_graph_add_input(cx->graph, &n->value, n->assumption));
        if (n->kind == OPERATION_NODE) *index = add_operation(s, n);
    }
    for (int i = 0; i < cx->graph->count && !cx->problem; i++) {
        node *part = node_at(cx, i);
        if (part->host == NO_NODE) continue;
        part->host = s->versions[part->host].in[ANY_LAYOUT];
        if (!lies_inside(part, &node_at(cx, part->host)->value)) part->host = NO_NODE;
    }
    for (int i = 0; i < cx->graph->output_count; i++) {
        graph_output *output = &cx->graph->outputs[i];
        output->node = version_of(s, output->node, output->layout);
    }
}

void iso_settle_layouts(compiler *cx) {
    graph *g = cx->graph;
    settling s = {.cx = cx, .old = *g};
    size_t most_operands = (size_t)iso_graph_most_operands(g);
    *g = (graph){.outputs = g->outputs,
                 .output_capacity = g->output_capacity,
                 .output_count = g->output_count};
    s.old.outputs = NULL;

    size_t versions_bytes = ((size_t)s.old.count + 1) * sizeof *s.versions;
    s.versions = malloc(versions_bytes);
    s.operands = calloc(most_operands, sizeof *s.operands);
    s.in = calloc(most_operands, sizeof *s.in);
    if (s.versions && s.operands && s.in) {
        memset(s.versions, NO_NODE, versions_bytes);
        settle(&s);
    } else {
        cx->problem = iso_out_of_memory("compile");
    }
    free(s.versions);
    free(s.operands);
    free(s.in);
    iso_graph_clear(&s.old);
}
