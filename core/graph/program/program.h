/* Inside a program: its source, its constants, and the plans that it has used lately. */
#ifndef ISO_GRAPH_PROGRAM_PROGRAM_H
#define ISO_GRAPH_PROGRAM_PROGRAM_H

#include "graph/program/plan.h"
#include "runtime/lock.h"
#include "tensor/context.h"
#include "tensor/free_lists.h"

struct iso_program {
    iso_problem *problem;
    program_source source;
    iso_program_options options;
    call_context context; /* entered while the program is traced or run */
    atomic_ullong run_count;
    atomic_llong latest_bytes; /* the most that the latest run needed at once */
    /* Set if runs follow one another, as a trainer's do. An arena that is too large for the host to
     * reuse then waits here for the next, which would otherwise have the system clear new pages. */
    bool keeps_arena;
    _Atomic(buffer *) spare_arena;

    constant_cache constants;
    constant_list weights;
    lock lock; /* guards the fields below; not held while a stage is planned */
    iso_planning planning;
    plan **plans; /* a list per position, with the latest used first */
    uint64_t clock;
    free_lists *free_lists; /* for iso_program_run_into: a list of those that no run is using */
};

/* Runs borrow a program as const, and change only what is atomic or under its locks. */
static inline iso_program *as_mutable(const iso_program *program) { return (iso_program *)program; }

/* The plan for a stage, which is made if none suits the slots. The caller releases it. */
iso_problem *iso_find_plan(iso_program *program, compute_config config, int position,
                           const slot *slots, plan **found);
/* Forgets the plan that has been idle the longest. */
bool iso_evict_plan(void *program);
/* Forgets all idle plans. False if there were none. */
bool iso_evict_plans(iso_program *program);

#endif
