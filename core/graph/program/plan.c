#include "graph/program/plan.h"

#include "graph/passes/pass.h"
#include "model/store.h"
#include "platform.h"

#include <stdlib.h>
#include <string.h>

static iso_problem *mark_outputs(trace *t, const iso_weights *results) {
    graph *g = &t->graph;
    size_t count = iso_weight_names(results, NULL, 0);
    g->outputs = calloc(count + 1, sizeof *g->outputs);
    g->output_names = calloc(count + 1, sizeof *g->output_names);
    if (!g->outputs || !g->output_names) return iso_out_of_memory("compile");
    const char *name;
    const iso_tensor *result;
    for (size_t cursor = 0; iso_next_weight(results, &cursor, &name, &result); g->output_count++) {
        iso_problem *problem = iso_check_operand(name, result);
        if (!problem) problem = iso_trace_node(t, result, &g->outputs[g->output_count]);
        if (problem) return problem;
        char *copy = g->output_names[g->output_count] = malloc(strlen(name) + 1);
        if (!copy) return iso_out_of_memory("compile");
        memcpy(copy, name, strlen(name) + 1);
    }
    iso_graph_prune(g);
    return NULL;
}

iso_problem *iso_trace_source(const program_source *source, trace *t,
                              const iso_tensor *const *inputs) {
    iso_tensor **placeholders = calloc(source->input_count + 1, sizeof *placeholders);
    if (!placeholders) return iso_out_of_memory("compile");
    iso_weights *results = iso_new_weights();
    iso_problem *problem = iso_problem_copy(iso_check_weights(results));
    for (size_t i = 0; !problem && i < source->input_count; i++) {
        placeholders[i] = iso_trace_input(t, inputs[i]);
        problem = iso_problem_copy(iso_check(placeholders[i]));
    }
    if (!problem)
        problem = source->trace(source->self, t, (const iso_tensor *const *)placeholders, results);
    if (!problem) problem = iso_problem_copy(iso_check_weights(results));
    if (!problem) problem = mark_outputs(t, results);
    iso_weights_free(results);
    for (size_t i = 0; i < source->input_count; i++) iso_free(placeholders[i]);
    free(placeholders);
    return problem;
}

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

static iso_problem *compile(plan *p, trace *t, const iso_program_options *options) {
    uint64_t mode = iso_host_enter_float_mode();
    iso_problem *problem = iso_run_passes(t, p->engine.kernels, options);
    iso_host_leave_float_mode(mode);
    if (problem) return problem;
    p->graph = t->graph;
    t->graph = (graph){0};
    problem = list_steps(p);
    if (!problem) problem = iso_plan_memory(p);
    return problem ? problem : iso_trace_check_memory(t, "a run", p->run_bytes);
}

iso_problem *iso_make_plan(const program_source *source, const iso_program_options *options,
                           fold_cache *cache, engine e, const iso_tensor *const *inputs,
                           plan **made) {
    plan *p = malloc(sizeof *p);
    trace *t = p ? iso_trace_open(cache, options->memory_limit) : NULL;
    if (!t) {
        free(p);
        return iso_out_of_memory("compile");
    }
    *p = (plan){.references = 1, .engine = e};
    t->kernels = e.kernels;
    iso_problem *problem = iso_trace_source(source, t, inputs);
    if (!problem) problem = compile(p, t, options);
    if (problem) {
        iso_plan_release(p);
    } else {
        p->folds = t->folds;
        t->folds = (fold_list){0};
        *made = p;
    }
    iso_trace_close(t);
    return problem;
}

bool iso_plan_fits(const plan *p, engine e, const iso_tensor *const *inputs) {
    for (int i = 0; i < p->graph.input_count; i++)
        if (p->graph.nodes[i].value.dtype != inputs[i]->dtype ||
            !iso_same_dims(&p->graph.nodes[i].value.shape, &inputs[i]->shape))
            return false;
    return p->engine.kernels == e.kernels && p->engine.threads == e.threads;
}

void iso_plan_release(plan *p) {
    if (!p || atomic_fetch_sub(&p->references, 1) != 1) return;
    iso_graph_clear(&p->graph);
    free(p->steps);
    free(p->places);
    free(p->region_bytes);
    free(p);
}
