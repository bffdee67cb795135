#include "graph/program/stretch.h"

#include "platform.h"

#include <stdlib.h>
#include <string.h>

/* How a node's result differs from what it was. */
typedef enum change { UNCHANGED, NEW_STRIDES, NEW_SHAPE } change;

typedef struct stretching {
    plan *plan;
    trace *replayed;
    const iso_tensor **in;
    uint8_t *changes; /* by node */
} stretching;

static void set_geometry(const stretching *s, int index, const iso_tensor *now) {
    iso_tensor *value = &s->plan->graph.nodes[index].value;
    s->changes[index] = !iso_same_dims(&value->shape, &now->shape) ? NEW_SHAPE
                        : !iso_same_layout(value, now)             ? NEW_STRIDES
                                                                   : UNCHANGED;
    value->shape = now->shape;
    memcpy(value->strides, now->strides, sizeof now->strides);
}

static bool stretch_constant(const stretching *s, int index, iso_tensor *now) {
    iso_tensor *value = &s->plan->graph.nodes[index].value;
    if (now->constant) {
        iso_problem *problem = iso_hold_constant(&s->replayed->constants, now->constant, true);
        if (!problem) problem = iso_fetch_values(s->replayed->cache, &s->replayed->constants, now);
        iso_problem_free(problem);
        if (problem) return false;
    }
    set_geometry(s, index, now);
    iso_buffer_retain(now->buffer);
    iso_buffer_release(value->buffer);
    value->buffer = now->buffer;
    value->data = now->data;
    value->constant = NULL;
    return value->dtype == now->dtype;
}

/* `now` is the node's counterpart in the replay, or NULL if it has none. */
static bool stretch_step(const stretching *s, step *stretched, const node *now) {
    const graph *g = &s->plan->graph;
    node *n = &g->nodes[stretched->node];
    const bool is_as_traced = n->sketched && !n->is_rewritten;
    change most = UNCHANGED;
    for (int i = 0; i < n->operand_count; i++)
        if (n->operands[i] != NO_NODE && s->changes[n->operands[i]] > most)
            most = s->changes[n->operands[i]];
    if (!most && !now) return true;
    if (most == NEW_SHAPE && !is_as_traced && !n->operation->suits_any_length) return false;
    if (now && is_as_traced && n->operation->params_size)
        memcpy(n->params, now->params, n->operation->params_size);

    call *c = &stretched->call;
    iso_problem *problem = iso_graph_ask_rule(g, n, n->operands, s->plan->engine.kernels, s->in, c);
    iso_problem_free(problem);
    if (problem) return false;
    for (int i = 0; i < c->count && i < MAX_OPERANDS; i++)
        if (c->in[i] && !iso_has_layout(c->in[i], c->needs_layout[i])) return false;
    if (n->sketched && !iso_same_dims(&c->out.shape, &(now ? now : n)->value.shape)) return false;
    set_geometry(s, stretched->node, &c->out);
    c->in = NULL;
    c->out = n->value;
    return true;
}

static bool stretch_nodes(const stretching *s) {
    plan *p = s->plan;
    step *next = p->steps;
    bool fits = true;
    for (int i = 0; fits && i < p->graph.count; i++) {
        const node *n = &p->graph.nodes[i];
        const int replayed = n->sketched ? p->sketch->nodes[n->sketched - 1].replayed : NO_NODE;
        node *now = replayed == NO_NODE ? NULL : &s->replayed->graph.nodes[replayed];
        if (n->kind == INPUT_NODE) {
            assumption *a = &p->stage.assumptions[n->assumption];
            set_geometry(s, i, s->replayed->slots[a->slot].value);
            a->like = n->value;
        } else if (n->kind == OPERATION_NODE) {
            fits = stretch_step(s, next++, now);
        } else if (now) {
            fits = stretch_constant(s, i, &now->value);
        }
    }
    /* The places of a concatenation's parts were worked out for the old shapes. */
    for (int i = 0; fits && i < p->graph.count; i++)
        fits = p->graph.nodes[i].host == NO_NODE ||
               !(s->changes[i] || s->changes[p->graph.nodes[i].host]);
    for (int i = 0; fits && i < p->graph.output_count; i++)
        fits = iso_has_layout(&p->graph.nodes[p->graph.outputs[i].node].value,
                              p->graph.outputs[i].layout);
    return fits;
}

bool iso_stretch_plan(plan *p, const program_source *source, constant_cache *cache,
                      const slot *slots) {
    stretching s = {p, iso_trace_open(cache, p->engine.kernels, slots),
                    calloc((size_t)p->most_operands, sizeof *s.in),
                    calloc((size_t)p->graph.count + 1, 1)};
    bool fits = s.replayed && s.in && s.changes;
    if (fits) {
        s.replayed->can_wait = true;
        uint64_t mode = iso_host_enter_float_mode();
        fits = iso_sketch_replay(p->sketch, &p->stage, s.replayed, source->trace_piece,
                                 source->self) &&
               stretch_nodes(&s);
        iso_host_leave_float_mode(mode);
        /* The sketch keeps this replay's constants. Closing the trace releases the old ones. */
        constant_list last = p->sketch->constants;
        p->sketch->constants = s.replayed->constants;
        s.replayed->constants = last;
    }
    if (s.replayed) iso_trace_close(s.replayed);
    free(s.in);
    free(s.changes);
    iso_problem *problem = fits ? iso_plan_memory(p) : NULL;
    iso_problem_free(problem);
    return fits && !problem;
}
