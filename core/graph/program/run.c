/* From a caller's inputs to a program's outputs. */
#include "graph/program/program.h"
#include "graph/trace.h"
#include "model/store.h"
#include "ops/copy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For messages, which may be cut short. */
typedef struct listing {
    char text[512];
} listing;

static void append(listing *list, const char *separator, const char *item) {
    size_t length = strlen(list->text);
    (void)snprintf(list->text + length, sizeof list->text - length, "%s%s", length ? separator : "",
                   item);
}

static listing input_names(const program_source *source) {
    listing names = {""};
    for (size_t i = 0; i < source->input_count; i++)
        append(&names, "\", \"", source->inputs[i].name);
    return names;
}

static listing extents_of(const iso_port *port) {
    listing extents = {""};
    for (int axis = 0; axis < port->shape.rank; axis++) {
        char number[24] = "?";
        if (port->shape.at[axis] >= 0)
            (void)snprintf(number, sizeof number, "%lld", (long long)port->shape.at[axis]);
        append(&extents, ", ", port->dim_names[axis] ? port->dim_names[axis] : number);
    }
    return extents;
}

static bool fits(const iso_dims *shape, const iso_dims *pattern) {
    if (pattern->rank >= 0 && pattern->rank != shape->rank) return false;
    for (int axis = 0; axis < pattern->rank; axis++)
        if (pattern->at[axis] >= 0 && pattern->at[axis] != shape->at[axis]) return false;
    return true;
}

static iso_problem *check_input(const program_source *source, const iso_port *port,
                                const iso_tensor *t) {
    iso_problem *problem = iso_check_values("run", t);
    if (problem) return problem;
    if (t->dtype != port->dtype && t->dtype != port->declared_dtype)
        return iso_problem_new(ISO_TYPE_MISMATCH, "run: input \"%s\" must be %s, not %s",
                               port->name, iso_dtype_name(port->dtype), iso_dtype_name(t->dtype));
    if (source->takes_any_shape || fits(&t->shape, &port->shape)) return NULL;
    return iso_problem_new(ISO_SHAPE_MISMATCH, "run: input \"%s\" must have shape [%s], not %s",
                           port->name, extents_of(port).text, iso_dims_text(t->shape).text);
}

static bool is_input(const program_source *source, const char *name) {
    for (size_t i = 0; i < source->input_count; i++)
        if (!strcmp(source->inputs[i].name, name)) return true;
    return false;
}

static iso_problem *check_names(const program_source *source, const iso_weights *given) {
    const char *missing = NULL, *name;
    for (size_t i = 0; !missing && i < source->input_count; i++)
        if (!iso_find_weight(given, source->inputs[i].name)) missing = source->inputs[i].name;
    if (!missing && iso_weight_names(given, NULL, 0) == source->input_count) return NULL;
    const iso_tensor *t;
    for (size_t cursor = 0; iso_next_weight(given, &cursor, &name, &t);)
        if (!is_input(source, name))
            return iso_problem_new(ISO_MISSING_NAME,
                                   "run: there is no input \"%s\"; the program takes \"%s\"", name,
                                   input_names(source).text);
    if (!missing) return NULL;
    return iso_problem_new(ISO_MISSING_NAME,
                           "run: input \"%s\" is missing; the program takes \"%s\"", missing,
                           input_names(source).text);
}

static iso_problem *finish(const iso_program *program, iso_weights *results) {
    const program_source *source = &program->source;
    size_t present = 0;
    while (present < source->output_count &&
           iso_find_weight(results, source->outputs[present].name))
        present++;
    if (present == source->output_count || !source->finish) return NULL;
    trace *t = iso_trace_open(NULL, program->options.memory_limit);
    if (!t) return iso_out_of_memory("run");
    iso_problem *problem = source->finish(source->self, t, results);
    iso_trace_close(t);
    return problem;
}

static iso_problem *compute(const iso_program *program, const iso_tensor *const *inputs,
                            iso_weights *outputs, iso_node_reporter report, void *user) {
    plan *p = NULL;
    iso_weights *results = iso_new_weights();
    iso_problem *problem = iso_find_plan(program, inputs, &p);
    if (!problem) problem = iso_execute(p, inputs, results, report, user);
    iso_plan_release(p);
    if (!problem) problem = finish(program, results);
    for (size_t i = 0; !problem && i < program->source.output_count; i++) {
        const char *name = program->source.outputs[i].name;
        iso_put(outputs, name, iso_get(results, name));
    }
    iso_weights_free(results);
    return problem ? problem : iso_problem_copy(iso_check_weights(outputs));
}

iso_weights *iso_program_profile(const iso_program *program, const iso_weights *given,
                                 iso_node_reporter report, void *user) {
    iso_problem *problem = iso_problem_copy(iso_check_program(program));
    if (!problem) problem = iso_problem_copy(iso_check_weights(given));
    if (!problem) problem = check_names(&program->source, given);
    if (problem) return iso_failed_weights(problem);

    const program_source *source = &program->source;
    iso_tensor **inputs = calloc(source->input_count + 1, sizeof *inputs);
    if (!inputs) return iso_failed_weights(iso_out_of_memory("run"));
    for (size_t i = 0; !problem && i < source->input_count; i++) {
        inputs[i] = iso_row_major(iso_get(given, source->inputs[i].name));
        problem = check_input(source, &source->inputs[i], inputs[i]);
    }
    iso_weights *outputs = iso_new_weights();
    if (!problem)
        problem = compute(program, (const iso_tensor *const *)inputs, outputs, report, user);
    iso_free_all((iso_tensors){inputs, source->input_count});
    free(inputs);
    if (!problem) return outputs;
    iso_weights_free(outputs);
    return iso_failed_weights(problem);
}

iso_weights *iso_program_run_named(const iso_program *program, const iso_weights *inputs) {
    return iso_program_profile(program, inputs, NULL, NULL);
}

iso_tensor *iso_program_run(const iso_program *program, iso_tensor *input) {
    iso_problem *problem = iso_problem_copy(iso_check_program(program));
    if (!problem && (program->source.input_count != 1 || !program->source.output_count))
        problem =
            iso_problem_new(ISO_INVALID_ARGUMENT,
                            "run: the program takes %zu inputs (\"%s\"), so give them by name",
                            program->source.input_count, input_names(&program->source).text);
    if (problem) return iso_abandon(ISO_TENSORS(input), problem);
    iso_weights *given = iso_new_weights();
    iso_put(given, program->source.inputs->name, input);
    iso_weights *outputs = iso_program_run_named(program, given);
    problem = iso_problem_copy(iso_check_weights(outputs));
    iso_tensor *result =
        problem ? iso_failed(problem) : iso_take(outputs, program->source.outputs->name);
    iso_weights_free(given);
    iso_weights_free(outputs);
    return result;
}
