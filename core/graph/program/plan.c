#include "graph/program/plan.h"

#include "graph/passes/pass.h"
#include "graph/sketch.h"
#include "platform.h"

#include <stdlib.h>

static iso_problem *list_steps(plan *p) {
    const graph *g = &p->graph;
    size_t count = 0;
    for (int i = 0; i < g->count; i++) count += g->nodes[i].kind == OPERATION_NODE;
    p->most_operands = iso_graph_most_operands(g);
    p->steps = calloc(count + 1, sizeof *p->steps);
    const iso_tensor **in = calloc((size_t)p->most_operands, sizeof *in);
    iso_problem *problem = p->steps && in ? NULL : iso_out_of_memory("compile");
    for (int i = 0; p->steps && !problem && i < g->count; i++) {
        const node *n = &g->nodes[i];
        if (n->kind != OPERATION_NODE) continue;
        step *s = &p->steps[p->step_count++];
        s->node = i;
        problem = iso_graph_ask_rule(g, n, n->operands, p->engine.kernels, in, &s->call);
        s->call.in = NULL;
        s->call.out = n->value; /* which may be a slice of a concatenation */
    }
    free(in);
    return problem;
}

iso_problem *iso_make_plan(trace *t, const iso_program_options *options, engine e, plan **made) {
    iso_graph_prune(&t->graph);
    if (t->sketch) iso_sketch_count_traced(t->sketch, &t->graph);
    uint64_t mode = iso_host_enter_float_mode();
    iso_problem *problem = iso_apply_passes(t, options);
    iso_host_leave_float_mode(mode);
    if (!problem) problem = iso_trace_bind_constants(t);
    if (problem) return problem;

    plan *p = malloc(sizeof *p);
    if (!p) return iso_out_of_memory("compile");
    *p = (plan){.engine = e, .graph = t->graph, .stage = t->stage, .constants = t->constants};
    p->sketch = t->sketch;
    t->sketch = NULL;
    if (p->sketch) iso_sketch_count_planned(p->sketch, &p->graph);
    t->graph = (graph){0};
    t->stage = (stage){0};
    t->constants = (constant_list){0};
    problem = list_steps(p);
    if (!problem) problem = iso_plan_memory(p);
    if (problem)
        iso_plan_free(p, t->cache);
    else
        *made = p;
    return problem;
}

void iso_plan_free(plan *p, constant_cache *cache) {
    iso_sketch_free(p->sketch, cache);
    iso_graph_clear(&p->graph);
    iso_stage_clear(&p->stage);
    iso_release_constants(cache, &p->constants);
    free(p->steps);
    free(p->places);
    free(p->regions);
    free(p);
}
