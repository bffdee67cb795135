/* Recording a model: what happens to operations on the tensors that belong to a trace. */
#ifndef ISO_GRAPH_TRACE_H
#define ISO_GRAPH_TRACE_H

#include "graph/constants.h"
#include "graph/graph.h"

#include <stdatomic.h>

/* Counted, because a model may hold on to one of its tensors for longer than the trace is open. */
typedef struct trace {
    atomic_int references;
    bool is_open;
    graph graph;
    /* If set, constants fold on these, so that packed weights suit the plan even when another
     * thread changes the settings meanwhile. */
    const struct kernel_set *kernels;
    fold_cache *cache; /* the program's; NULL if the trace only bounds memory */
    fold_list folds;   /* what this trace has used of the cache */
    int64_t folded_bytes, memory_limit;
} trace;

/* NULL when memory is short. */
trace *iso_trace_open(fold_cache *cache, int64_t memory_limit);
/* Drops the graph, the folds and the opener's reference. */
void iso_trace_close(trace *t);
/* Both accept NULL. */
void iso_trace_retain(trace *t);
void iso_trace_release(trace *t);

/* A placeholder for a new input of the graph. */
iso_tensor *iso_trace_input(trace *t, const iso_tensor *like);
/* The number of a placeholder's node, or of a new node for a constant. */
iso_problem *iso_trace_node(trace *t, const iso_tensor *tensor, int *index);

/* Appends a node for a call with a placeholder among its operands. */
iso_tensor *iso_trace_record(trace *t, const call *c);
/* The result of a call on constants, computed now or for an earlier shape. */
iso_tensor *iso_trace_fold(trace *t, call *c);
/* Refuses `bytes` that, with the folded constants, would pass the memory limit. */
iso_problem *iso_trace_check_memory(const trace *t, const char *what, ptrdiff_t bytes);

#endif
