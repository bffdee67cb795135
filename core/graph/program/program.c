/* A program's life, ports and plans. */
#include "graph/program/program.h"

#include "graph/trace.h"

#include <stdlib.h>
#include <string.h>

static iso_program no_memory = {.problem = &iso_no_memory_problem};

/* Runs borrow a program as const, and change only what its locks guard. */
static iso_program *guarded(const iso_program *program) { return (iso_program *)program; }

iso_program *iso_failed_program(iso_problem *problem) {
    iso_program *program = calloc(1, sizeof *program);
    if (!program) {
        iso_problem_free(problem);
        return &no_memory;
    }
    program->problem = problem;
    return program;
}

iso_program *iso_program_new(program_source source, const iso_program_options *options) {
    iso_problem *problem = NULL;
    if (options && options->memory_limit < 0)
        problem = iso_problem_new(ISO_INVALID_ARGUMENT, "the memory limit %lld is negative",
                                  (long long)options->memory_limit);
    iso_program *program = iso_failed_program(problem);
    if (program->problem) {
        source.free(source.self);
        return program;
    }
    program->source = source;
    if (options) program->options = *options;
    return program;
}

static void forget(iso_program *program, plan *p) {
    if (p) iso_release_folds(&program->folds, &p->folds);
    iso_plan_release(p);
}

void iso_program_free(iso_program *program) {
    if (!program || program == &no_memory) return;
    for (int i = 0; i < MOST_PLANS; i++) forget(program, program->plans[i]);
    if (program->source.free) program->source.free(program->source.self);
    iso_problem_free(program->problem);
    free(program);
}

const iso_problem *iso_check_program(const iso_program *program) {
    return program ? program->problem : &iso_null_problem;
}

const program_source *iso_program_source(const iso_program *program) { return &program->source; }
size_t iso_program_input_count(const iso_program *program) {
    return program ? program->source.input_count : 0;
}
size_t iso_program_output_count(const iso_program *program) {
    return program ? program->source.output_count : 0;
}

const iso_port *iso_program_input(const iso_program *program, size_t index) {
    return index < iso_program_input_count(program) ? &program->source.inputs[index] : NULL;
}

const iso_port *iso_program_output(const iso_program *program, size_t index) {
    return index < iso_program_output_count(program) ? &program->source.outputs[index] : NULL;
}

int64_t iso_program_memory(const iso_program *program) {
    if (iso_check_program(program)) return 0;
    iso_lock(&guarded(program)->listing);
    int64_t bytes = program->plans[0] ? program->plans[0]->run_bytes : 0;
    iso_unlock(&guarded(program)->listing);
    return bytes;
}

/* Puts the plan first, over the one at `index`, and gives the caller a reference. */
static void promote(iso_program *program, plan *p, int index) {
    memmove(&program->plans[1], &program->plans[0], (size_t)index * sizeof(plan *));
    program->plans[0] = p;
    atomic_fetch_add(&p->references, 1);
}

static plan *look_up(iso_program *program, engine e, const iso_tensor *const *inputs) {
    plan *found = NULL;
    iso_lock(&program->listing);
    for (int i = 0; !found && i < MOST_PLANS && program->plans[i]; i++) {
        if (!iso_plan_fits(program->plans[i], e, inputs)) continue;
        found = program->plans[i];
        promote(program, found, i);
    }
    iso_unlock(&program->listing);
    return found;
}

static iso_problem *add_plan(iso_program *program, engine e, const iso_tensor *const *inputs,
                             plan **made) {
    iso_problem *problem =
        iso_make_plan(&program->source, &program->options, &program->folds, e, inputs, made);
    if (problem) return problem;
    iso_lock(&program->listing);
    plan *oldest = program->plans[MOST_PLANS - 1];
    promote(program, *made, MOST_PLANS - 1);
    iso_unlock(&program->listing);
    forget(program, oldest);
    return NULL;
}

iso_problem *iso_find_plan(const iso_program *borrowed, const iso_tensor *const *inputs,
                           plan **found) {
    iso_program *program = guarded(borrowed);
    engine e;
    iso_problem *problem = iso_current_engine(&e);
    if (problem || (*found = look_up(program, e, inputs))) return problem;
    iso_lock(&program->planning);
    *found = look_up(program, e, inputs); /* another thread may just have made it */
    if (!*found) problem = add_plan(program, e, inputs, found);
    iso_unlock(&program->planning);
    return problem;
}

iso_problem *iso_program_graph(const iso_program *borrowed, graph *traced) {
    iso_program *program = guarded(borrowed);
    const program_source *source = &program->source;
    *traced = (graph){0};
    if (source->input_count != 1)
        return iso_problem_new(ISO_UNSUPPORTED, "only a compiled model has a graph");
    trace *t = iso_trace_open(&program->folds, program->options.memory_limit);
    if (!t) return iso_out_of_memory("compile");
    const iso_tensor *example =
        &(iso_tensor){.dtype = source->inputs->dtype, .shape = source->inputs->shape};
    iso_lock(&program->planning);
    iso_problem *problem = iso_trace_source(source, t, &example);
    *traced = t->graph;
    t->graph = (graph){0};
    iso_trace_close(t);
    iso_unlock(&program->planning);
    return problem;
}
