/* A program's life, ports and weights. */
#include "graph/program/program.h"

#include "platform.h"

#include <stdlib.h>

enum { DEFAULT_ITERATIONS = 1000000 };

static iso_program no_memory = {.problem = &iso_no_memory_problem};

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
    else if (options && options->max_iterations < 0)
        problem = iso_problem_new(ISO_INVALID_ARGUMENT, "max_iterations %lld is negative",
                                  (long long)options->max_iterations);
    else if (options && options->precision != ISO_F32 && options->precision != ISO_I16)
        problem = iso_problem_new(ISO_INVALID_ARGUMENT, "the precision must be ISO_F32 or ISO_I16");
    iso_program *program = iso_failed_program(problem);
    if (!program->problem)
        program->problem = iso_keep_settings(&program->context, options ? options->settings : NULL);
    if (!program->problem) {
        program->plans = calloc((size_t)source.position_count, sizeof(plan *));
        if (!program->plans) program->problem = iso_out_of_memory("compile");
    }
    if (program->problem) {
        source.free(source.self);
        return program;
    }
    program->source = source;
    if (options) program->options = *options;
    program->options.settings = NULL; /* they were only lent */
    if (!program->options.max_iterations) program->options.max_iterations = DEFAULT_ITERATIONS;
    program->constants.memory_limit = program->options.memory_limit;
    program->constants.evict = iso_evict_plan;
    program->constants.program = program;
    return program;
}

static void drop_free_lists(iso_program *program) {
    iso_lock(&program->lock);
    free_lists *first = program->free_lists;
    program->free_lists = NULL;
    iso_unlock(&program->lock);
    for (free_lists *next; first; first = next) {
        next = first->next;
        iso_free_lists_clear(first);
        free(first);
    }
}

void iso_trim(const iso_program *program) {
    if (!iso_check_program(program)) drop_free_lists(as_mutable(program));
    iso_host_trim();
}

void iso_program_free(iso_program *program) {
    if (!program || program == &no_memory) return;
    drop_free_lists(program);
    iso_buffer_release(program->spare_arena);
    iso_evict_plans(program);
    iso_release_constants(&program->constants, &program->weights);
    if (program->source.free) program->source.free(program->source.self);
    iso_problem_free(program->problem);
    free(program->plans);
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

const iso_metadata *iso_program_metadata(const iso_program *program, size_t index) {
    return program && index < program->source.metadata_count ? &program->source.metadata[index]
                                                             : NULL;
}

int64_t iso_program_memory(const iso_program *program) {
    return iso_check_program(program) ? 0 : atomic_load(&program->latest_bytes);
}

iso_tensor *iso_program_add_weight(iso_program *program, const iso_tensor *weight,
                                   bool serves_one_layer) {
    return iso_add_weight(&program->constants, &program->weights, weight,
                          serves_one_layer && program->options.precision == ISO_I16);
}

iso_tensor *iso_weight_values(const iso_program *borrowed, const iso_tensor *weight) {
    if (iso_may_be_rounded(weight->constant))
        return iso_failed(iso_problem_new(
            ISO_UNSUPPORTED, "at precision i16 a loaded program does not keep its float weights"));
    iso_tensor *values = iso_copy(weight);
    if (!values->constant) return values;
    iso_program *program = as_mutable(borrowed);
    constant_list fetched = {0};
    call_context *outer = iso_enter_context(&program->context);
    iso_problem *problem = iso_fetch_values(&program->constants, &fetched, values);
    iso_drop_unread(&program->constants, &fetched);
    iso_release_constants(&program->constants, &fetched);
    iso_enter_context(outer);
    values->constant = NULL;
    return problem ? iso_abandon(ISO_TENSORS(values), problem) : values;
}
