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
    iso_port input, *outputs; /* the first trace finds the outputs */
    program_source *source;
} model_source;

static iso_tensor *as_constant(const iso_tensor *weight, void *t) {
    return iso_trace_constant(t, weight);
}

static iso_tensor *as_weight(const iso_tensor *weight, void *program) {
    return iso_program_add_weight(program, weight);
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

/* Makes a port for each result, in one allocation that ends with their names. */
static iso_problem *learn_outputs(model_source *m, const iso_weights *results) {
    const char *name;
    const iso_tensor *t;
    size_t count = iso_weight_names(results, NULL, 0), bytes = count * sizeof(iso_port);
    for (size_t cursor = 0; iso_next_weight(results, &cursor, &name, &t);)
        bytes += strlen(name) + 1;
    iso_port *port = m->outputs = malloc(bytes);
    if (!port) return iso_out_of_memory("compile");
    char *text = (char *)(port + count);
    for (size_t cursor = 0; iso_next_weight(results, &cursor, &name, &t); text += strlen(name) + 1)
        *port++ = (iso_port){memcpy(text, name, strlen(name) + 1), t->dtype, t->shape,
                             .declared_dtype = t->dtype};
    m->source->outputs = m->outputs;
    m->source->output_count = count;
    return NULL;
}

/* A function is always one stage, since it cannot be stopped and taken up again. */
static iso_problem *trace_model(void *self, trace *t, int position) {
    (void)position;
    model_source *m = self;
    iso_tensor *input = iso_trace_read(t, FIRST_INPUT_SLOT);
    iso_weights *w = iso_map_weights(m->weights, as_constant, t), *results = iso_new_weights();
    iso_put(results, result_name, iso_check(input) ? input : m->model(w, input, m->user));
    iso_problem *problem = add_marked_outputs(w, results);
    iso_weights_free(w);
    if (!problem) problem = iso_problem_copy(iso_check_weights(results));
    if (!problem && !m->outputs) problem = learn_outputs(m, results);
    const bool *is_wanted = NULL;
    if (!problem) problem = iso_trace_flags(t, WANTED_SLOT, &is_wanted);
    for (size_t i = 0; !problem && i < m->source->output_count; i++) {
        if (is_wanted && !is_wanted[i]) continue;
        iso_tensor *result = iso_get(results, m->outputs[i].name);
        problem = iso_check_operand(m->outputs[i].name, result);
        if (!problem) problem = iso_trace_write(t, output_slot(m->source, i), result);
        iso_free(result);
    }
    iso_weights_free(results);
    return problem;
}

static void free_model(void *self) {
    model_source *m = self;
    iso_weights_free(m->weights);
    free(m->outputs);
    free(m);
}

/* The slots of a run on an input like the example, which is enough to plan for. */
typedef struct example_slots {
    iso_tensor input;
    slot slots[FIRST_INPUT_SLOT + 1];
} example_slots;

static const slot *fill_example(example_slots *e, const iso_port *port) {
    *e = (example_slots){.input = {.dtype = port->dtype, .shape = port->shape}};
    iso_set_layout(&e->input, ROW_MAJOR);
    e->slots[FIRST_INPUT_SLOT].value = &e->input;
    return e->slots;
}

static iso_problem *plan_example(iso_program *program) {
    example_slots example;
    engine e;
    plan *p = NULL;
    iso_problem *problem = iso_current_engine(&e);
    if (!problem)
        problem = iso_find_plan(program, e, 0, fill_example(&example, program->source.inputs), &p);
    if (!problem) problem = iso_program_make_room(program, p->bytes);
    if (!problem) program->latest_bytes = p->bytes;
    leave_plan(p);
    return problem;
}

iso_problem *iso_program_graph(const iso_program *borrowed, graph *traced) {
    iso_program *program = guarded(borrowed);
    example_slots example;
    engine e;
    *traced = (graph){0};
    iso_problem *problem = iso_current_engine(&e);
    if (problem) return problem;
    trace *t = iso_trace_open(&program->constants, e.kernels,
                              fill_example(&example, program->source.inputs));
    if (!t) return iso_out_of_memory("compile");
    iso_lock(&program->planning);
    problem = trace_model(program->source.self, t, 0);
    iso_graph_prune(&t->graph);
    if (!problem) problem = iso_trace_bind_constants(t);
    *traced = t->graph;
    t->graph = (graph){0};
    iso_trace_close(t);
    iso_unlock(&program->planning);
    /* The graph holds the values now, and the cache may forget the constants. */
    for (int i = 0; i < traced->count; i++) traced->nodes[i].value.constant = NULL;
    return problem;
}

static iso_program *compile(iso_model model, const iso_weights *w, const iso_tensor *example,
                            void *user, const iso_program_options *options) {
    iso_problem *problem = iso_check_operand("compile", example);
    if (!problem && !model)
        problem = iso_problem_new(ISO_INVALID_ARGUMENT, "compile: the model is NULL");
    if (problem) return iso_failed_program(problem);
    model_source *m = malloc(sizeof *m);
    if (!m) return iso_failed_program(iso_out_of_memory("compile"));
    *m = (model_source){
        model, user,
        .input = {"input", example->dtype, example->shape, .declared_dtype = example->dtype}};

    program_source source = {.self = m,
                             .inputs = &m->input,
                             .input_count = 1,
                             .takes_any_shape = true,
                             .position_count = 1,
                             .trace = trace_model,
                             .free = free_model};
    iso_program *program = iso_program_new(source, options);
    if (program->problem) return program;
    m->source = &program->source;
    m->weights = iso_map_weights(w, as_weight, program);
    problem = plan_example(program);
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
