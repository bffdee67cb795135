#include "graph/trace.h"

#include "graph/program/source.h"

#include <stdlib.h>

trace *iso_trace_open(fold_cache *cache, int64_t memory_limit) {
    trace *t = malloc(sizeof *t);
    if (t)
        *t =
            (trace){.references = 1, .is_open = true, .cache = cache, .memory_limit = memory_limit};
    return t;
}

void iso_trace_close(trace *t) {
    t->is_open = false;
    iso_graph_clear(&t->graph);
    iso_release_folds(t->cache, &t->folds);
    iso_trace_release(t);
}

void iso_trace_retain(trace *t) {
    if (t) atomic_fetch_add(&t->references, 1);
}

void iso_trace_release(trace *t) {
    if (t && atomic_fetch_sub(&t->references, 1) == 1) free(t);
}

iso_tensor *iso_trace_constant(trace *t, const iso_tensor *value) {
    if (!value || !value->buffer) return iso_copy(value);
    iso_tensor marked = *value;
    marked.trace = t;
    return iso_new_handle(&marked);
}

static iso_tensor *placeholder_for(trace *t, int index) {
    if (index == NO_NODE) return iso_failed(iso_out_of_memory("compile"));
    iso_tensor placeholder = t->graph.nodes[index].value;
    placeholder.trace = t;
    placeholder.node = index;
    return iso_new_handle(&placeholder);
}

iso_tensor *iso_trace_input(trace *t, const iso_tensor *like) {
    return placeholder_for(t, iso_graph_add_input(&t->graph, like));
}

iso_problem *iso_trace_node(trace *t, const iso_tensor *tensor, int *index) {
    if (!t->is_open || (is_placeholder(tensor) && tensor->trace != t))
        return iso_problem_new(ISO_NO_VALUES, "a placeholder was kept from an earlier compilation, "
                                              "and has no values");
    *index = is_placeholder(tensor) ? tensor->node : iso_graph_add_constant(&t->graph, tensor);
    return *index == NO_NODE ? iso_out_of_memory("compile") : NULL;
}

iso_tensor *iso_trace_record(trace *t, const call *c) {
    int *operands = calloc((size_t)c->count, sizeof(int));
    if (!operands) return iso_failed(iso_out_of_memory("compile"));
    iso_problem *problem = NULL;
    for (int i = 0; !problem && i < c->count; i++) {
        operands[i] = NO_NODE;
        if (c->in[i]) problem = iso_trace_node(t, c->in[i], &operands[i]);
    }
    iso_tensor *result =
        problem ? iso_failed(iso_problem_within(problem, "%s", c->operation->name))
                : placeholder_for(t, iso_graph_add_operation(&t->graph, c->operation, c->params,
                                                             operands, c->count, &c->out));
    free(operands);
    return result;
}

iso_problem *iso_trace_check_memory(const trace *t, const char *what, ptrdiff_t bytes) {
    if (!t->memory_limit || bytes <= t->memory_limit - t->folded_bytes) return NULL;
    return iso_problem_new(ISO_LIMIT_EXCEEDED,
                           "%s: %td bytes, beside %lld of derived constants, pass the program's "
                           "memory limit of %lld",
                           what, bytes, (long long)t->folded_bytes, (long long)t->memory_limit);
}

iso_tensor *iso_trace_fold(trace *t, call *c) {
    ptrdiff_t bytes = byte_count(&c->out);
    iso_problem *problem =
        iso_trace_check_memory(t, c->operation->name, saturating_add(bytes, iso_scratch_bytes(c)));
    if (problem) return iso_failed(problem);
    iso_tensor *value = t->cache ? iso_fold(t->cache, &t->folds, c) : iso_compute(c);
    if (t->cache && !value->problem) t->folded_bytes += bytes;
    iso_tensor *result = iso_trace_constant(t, value);
    iso_free(value);
    return result;
}
