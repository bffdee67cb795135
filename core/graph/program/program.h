/* Inside a program: its source, and the plans for the shapes that it has seen lately. */
#ifndef ISO_GRAPH_PROGRAM_H
#define ISO_GRAPH_PROGRAM_H

#include "graph/program/plan.h"
#include "runtime/lock.h"

enum { MOST_PLANS = 16 };

struct iso_program {
    iso_problem *problem;
    program_source source;
    iso_program_options options;

    /* Two locks, so that runs at known shapes go on while a new one is planned. */
    lock planning;
    fold_cache folds;
    lock listing;
    plan *plans[MOST_PLANS]; /* the latest used first */
};

/* A reference to the plan for the inputs' shapes, made if there is none. */
iso_problem *iso_find_plan(const iso_program *program, const iso_tensor *const *inputs,
                           plan **found);

#endif
