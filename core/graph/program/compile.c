/* A model function as a program's source. */
#include "graph/program/program.h"
#include "model/store.h"

#include <stdlib.h>
#include <string.h>

static const char result_name[] = "output";

typedef struct model_source {
    iso_model model;
    void *user;
    iso_weights *weights;
    iso_port input, *outputs;
} model_source;

static iso_tensor *as_constant(const iso_tensor *weight, void *trace) {
    return iso_trace_constant(trace, weight);
}

static iso_problem *add_marked_outputs(const iso_weights *w, iso_weights *results) {
    const iso_weights *marked = iso_marked_outputs(w);
    if (!marked) return NULL;
    if (iso_find_weight(marked, result_name))
        return iso_problem_new(ISO_INVALID_ARGUMENT,
                               "output: \"%s\" is the name of the model's own result", result_name);
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; iso_next_weight(marked, &cursor, &name, &t);)
        iso_put(results, name, iso_copy(t));
    return iso_problem_copy(iso_check_weights(marked));
}

static iso_problem *trace_model(void *self, struct trace *trace, const iso_tensor *const *inputs,
                                iso_weights *results) {
    const model_source *m = self;
    iso_weights *w = iso_map_weights(m->weights, as_constant, trace);
    iso_put(results, result_name, m->model(w, iso_copy(inputs[0]), m->user));
    iso_problem *problem = add_marked_outputs(w, results);
    iso_weights_free(w);
    return problem;
}

static void free_model(void *self) {
    model_source *m = self;
    iso_weights_free(m->weights);
    free(m->outputs);
    free(m);
}

/* The ports, followed by their names, in one allocation. */
static iso_port *ports_of(const graph *g) {
    size_t bytes = (size_t)g->output_count * sizeof(iso_port);
    for (int i = 0; i < g->output_count; i++) bytes += strlen(g->output_names[i]) + 1;
    iso_port *ports = malloc(bytes + 1);
    if (!ports) return NULL;
    char *name = (char *)(ports + g->output_count);
    for (int i = 0; i < g->output_count; i++, name += strlen(name) + 1) {
        const iso_tensor *value = &g->nodes[g->outputs[i]].value;
        memcpy(name, g->output_names[i], strlen(g->output_names[i]) + 1);
        ports[i] = (iso_port){.name = name,
                              .dtype = value->dtype,
                              .shape = value->shape,
                              .declared_dtype = value->dtype};
    }
    return ports;
}

static iso_problem *learn_outputs(iso_program *program, const iso_tensor *example) {
    model_source *m = program->source.self;
    plan *p;
    iso_problem *problem = iso_find_plan(program, &example, &p);
    if (problem) return problem;
    program->source.outputs = m->outputs = ports_of(&p->graph);
    program->source.output_count = (size_t)p->graph.output_count;
    iso_plan_release(p);
    return m->outputs ? NULL : iso_out_of_memory("compile");
}

static iso_program *compile(iso_model model, const iso_weights *w, const iso_tensor *example,
                            void *user, const iso_program_options *options) {
    iso_problem *problem = iso_check_operand("compile", example);
    if (!problem && !model)
        problem = iso_problem_new(ISO_INVALID_ARGUMENT, "compile: the model is NULL");
    if (problem) return iso_failed_program(problem);
    model_source *m = malloc(sizeof *m);
    if (!m) return iso_failed_program(iso_out_of_memory("compile"));
    *m = (model_source){model, user, iso_copy_weights(w),
                        .input = {.name = "input",
                                  .dtype = example->dtype,
                                  .shape = example->shape,
                                  .declared_dtype = example->dtype}};

    program_source source = {.self = m,
                             .inputs = &m->input,
                             .input_count = 1,
                             .takes_any_shape = true,
                             .trace = trace_model,
                             .free = free_model};
    iso_program *program = iso_program_new(source, options);
    problem = program->problem ? NULL : learn_outputs(program, example);
    if (!problem) return program;
    iso_program_free(program);
    return iso_failed_program(problem);
}

iso_program *iso_compile(iso_model model, const iso_weights *w, iso_tensor *example, void *user,
                         const iso_program_options *options) {
    iso_program *program = compile(model, w, example, user, options);
    iso_free(example);
    return program;
}
