/* A program for one set of input shapes: its steps, and where each result lies in memory. */
#ifndef ISO_GRAPH_PLAN_H
#define ISO_GRAPH_PLAN_H

#include "graph/constants.h"
#include "graph/program/source.h"
#include "runtime/settings.h"

#include <stdatomic.h>

/* A run's memory is a few regions: one per input, one per output that is computed, and the arena,
 * which holds the scratch and everything else. A constant is in none. */
enum { NO_REGION = -1 };

typedef struct place {
    int region;
    ptrdiff_t offset; /* in bytes */
} place;

typedef struct step {
    int node;
    call call; /* as its rule left it */
} step;

typedef struct plan {
    atomic_int references;
    engine engine;
    graph graph;
    fold_list folds; /* the program releases these, when it forgets the plan */
    step *steps;     /* the operations, views included */
    int step_count, most_operands;
    place *places;           /* per node */
    ptrdiff_t *region_bytes; /* 0 for the inputs' */
    int region_count;
    ptrdiff_t run_bytes;
} plan;

static inline int arena_region(const plan *p) { return p->graph.input_count; }

/* Calls the source on placeholders like the inputs, and leaves the pruned graph in the trace. */
iso_problem *iso_trace_source(const program_source *source, struct trace *t,
                              const iso_tensor *const *inputs);
iso_problem *iso_make_plan(const program_source *source, const iso_program_options *options,
                           fold_cache *cache, engine e, const iso_tensor *const *inputs,
                           plan **made);
bool iso_plan_fits(const plan *p, engine e, const iso_tensor *const *inputs);
void iso_plan_release(plan *p);

/* Sets the places and regions from the steps. */
iso_problem *iso_plan_memory(plan *p);

/* Runs on row-major inputs, and puts the graph's outputs in `results`. `report` may be NULL. */
iso_problem *iso_execute(const plan *p, const iso_tensor *const *inputs, iso_weights *results,
                         iso_node_reporter report, void *user);

#endif
