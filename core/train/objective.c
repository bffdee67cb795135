#include "train/objective.h"

#include "graph/program/program.h"
#include "model/store.h"
#include "ops/reduce/normalize.h"
#include "train/backward.h"
#include "train/expand.h"
#include "train/patterns.h"

#include <stdio.h>
#include <string.h>

/* After the loss, each input has these outputs. */
enum { GRADIENT, STATISTIC, OUTPUTS_PER_INPUT };
static size_t output_of(size_t input, int which) { return 1 + input * OUTPUTS_PER_INPUT + which; }

/* A weight and a tensor of the batch may share a name, so the ports have numbers instead. */
typedef struct port_name {
    char text[24];
} port_name;

static iso_problem *no_memory(void) { return iso_out_of_memory("training"); }

static void drop_inputs(objective *obj, size_t kept) {
    for (; obj->input_count > kept; obj->input_count--) {
        free((void *)obj->inputs[obj->input_count - 1].name);
        iso_free(obj->inputs[obj->input_count - 1].value);
    }
    iso_program_free(obj->program);
    obj->program = NULL;
}

static iso_problem *choose(objective_input *inputs, size_t count, const iso_weights *store,
                           const char *pattern) {
    bool has_any = false;
    for (size_t i = 0; i < count; i++)
        if (is_float_type(inputs[i].value->dtype) && iso_name_matches(pattern, inputs[i].name))
            has_any = inputs[i].wants_gradient = true;
    return has_any ? NULL : iso_refuse_pattern(store, pattern, "is a float");
}

/* A 16-bit weight would round most updates away, and the optimisers have no float64 kernel. */
static iso_problem *make_f32(objective_input *input) {
    if (input->value->dtype != ISO_F32) input->value = iso_cast(input->value, ISO_F32);
    return iso_check_values(input->name, input->value);
}

static iso_problem *add_inputs(objective *obj, const iso_weights *store, const char *const *chosen,
                               size_t chosen_count) {
    iso_problem *problem = iso_problem_copy(iso_check_weights(store));
    if (problem) return problem;
    const size_t first = obj->input_count, count = first + iso_weight_names(store, NULL, 0);
    objective_input *inputs = realloc(obj->inputs, (count + 1) * sizeof *inputs);
    if (!inputs) return no_memory();
    obj->inputs = inputs;
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; !problem && iso_next_weight(store, &cursor, &name, &t);) {
        if (t != iso_find_weight(store, name)) continue; /* iso_keep has hidden it */
        char *copy = malloc(strlen(name) + 1);
        if (!copy) return no_memory();
        objective_input *input = &inputs[obj->input_count++];
        *input = (objective_input){memcpy(copy, name, strlen(name) + 1), .value = iso_copy(t)};
        problem = iso_check_values(name, input->value);
    }
    for (size_t i = 0; !problem && chosen && i < chosen_count; i++)
        problem = choose(inputs + first, obj->input_count - first, store, chosen[i]);
    for (size_t i = first; !problem && i < obj->input_count; i++)
        if (inputs[i].wants_gradient) problem = make_f32(&inputs[i]);
    return problem;
}

iso_problem *iso_objective_set_weights(objective *obj, const iso_weights *w,
                                       const char *const *chosen, size_t count) {
    iso_problem *problem = add_inputs(obj, w, chosen, count);
    obj->weight_count = obj->input_count;
    for (size_t i = 0; !problem && !chosen && i < obj->weight_count; i++) {
        obj->inputs[i].wants_gradient = is_float_type(obj->inputs[i].value->dtype);
        if (obj->inputs[i].wants_gradient) problem = make_f32(&obj->inputs[i]);
    }
    return problem;
}

/* Takes the batch's values, if it has the names and types that the program was made for. */
static bool suits_program(objective *obj, const iso_weights *batch) {
    if (!obj->program || iso_check_weights(batch) ||
        iso_weight_names(batch, NULL, 0) != obj->input_count - obj->weight_count)
        return false;
    /* A running statistic becomes f32 when it first moves. */
    for (size_t i = 0; i < obj->weight_count; i++)
        if (obj->inputs[i].value->dtype != iso_program_input(obj->program, i)->dtype) return false;
    for (size_t i = obj->weight_count; i < obj->input_count; i++) {
        const iso_tensor *t = iso_find_weight(batch, obj->inputs[i].name);
        if (!t || t->dtype != iso_program_input(obj->program, i)->dtype) return false;
        obj->inputs[i].value = iso_copy(t);
    }
    return true;
}

iso_problem *iso_objective_set_batch(objective *obj, const iso_weights *batch,
                                     const char *const *chosen, size_t count) {
    if (suits_program(obj, batch)) return NULL;
    drop_inputs(obj, obj->weight_count);
    return add_inputs(obj, batch, chosen, count);
}

/* Sets the inputs' nodes, and gives what the loss function makes of them. */
static iso_tensor *call_loss(objective *obj, trace *t) {
    iso_weights *w = iso_new_weights(), *batch = iso_new_weights();
    for (size_t i = 0; i < obj->input_count; i++) {
        iso_tensor *placeholder = iso_trace_read(t, FIRST_INPUT_SLOT + (int)i);
        obj->nodes[i] = placeholder->node;
        iso_put(i < obj->weight_count ? w : batch, obj->inputs[i].name, placeholder);
    }
    const iso_problem *problem =
        iso_check_weights(w) ? iso_check_weights(w) : iso_check_weights(batch);
    iso_tensor *loss =
        problem ? iso_failed(iso_problem_copy(problem)) : obj->loss(w, batch, obj->user);
    iso_weights_free(w);
    iso_weights_free(batch);
    return loss != ISO_NONE && is_float_type(iso_dtype_of(loss)) ? iso_cast(loss, ISO_F32) : loss;
}

static void freeze_statistics(const objective *obj, const graph *g) {
    for (const node *n = g->nodes; n < g->nodes + g->count; n++)
        for (size_t i = 0; n->operation == &iso_batch_norm_op && i < obj->weight_count; i++)
            if (obj->nodes[i] == n->operands[1] || obj->nodes[i] == n->operands[2])
                obj->nodes[i] = NO_NODE;
}

static iso_problem *write_outputs(objective *obj, trace *t, const iso_tensor *loss,
                                  iso_tensor **gradients) {
    const program_source *ports = iso_program_source(obj->program);
    iso_problem *problem = iso_check_operand("the loss", loss);
    if (problem) return problem;
    if (iso_count(loss) != 1 || loss->dtype != ISO_F32)
        return iso_problem_new(loss->dtype == ISO_F32 ? ISO_SHAPE_MISMATCH : ISO_TYPE_MISMATCH,
                               "the loss must be one f32, but is %s of shape %s",
                               iso_dtype_name(loss->dtype), iso_dims_text(loss->shape).text);
    for (size_t i = 0; i < obj->input_count; i++)
        if (!obj->inputs[i].wants_gradient) obj->nodes[i] = NO_NODE;
    if (obj->freezes_statistics) freeze_statistics(obj, &t->graph);

    int loss_node = NO_NODE;
    problem = iso_trace_node(t, loss, &loss_node);
    if (!problem) problem = iso_trace_write(t, output_slot(ports, 0), loss);
    if (!problem)
        problem = iso_differentiate(t, loss_node, obj->nodes, obj->input_count, gradients);
    for (size_t i = 0; !problem && i < obj->input_count; i++) {
        if (gradients[i] && gradients[i]->dtype != ISO_F32)
            gradients[i] = iso_cast(gradients[i], ISO_F32);
        if (gradients[i])
            problem = iso_trace_write(t, output_slot(ports, output_of(i, GRADIENT)), gradients[i]);
        if (!problem && obj->inputs[i].statistic)
            problem = iso_trace_write(t, output_slot(ports, output_of(i, STATISTIC)),
                                      obj->inputs[i].statistic);
    }
    return problem;
}

/* The program's `self`: one allocation, in which the ports' names follow the ports. */
typedef struct objective_source {
    objective *objective;
    iso_port ports[];
} objective_source;

static iso_problem *trace_objective(void *self, trace *t, int position) {
    (void)position;
    objective *obj = ((objective_source *)self)->objective;
    iso_tensor **gradients = calloc(obj->input_count + 1, sizeof *gradients);
    obj->nodes = calloc(obj->input_count + 1, sizeof *obj->nodes);
    obj->draws = 0;
    obj->trace = t;
    t->expand = iso_expand_for_gradients;
    objective *outer = current_objective();
    iso_context()->objective = obj;
    iso_tensor *loss = gradients && obj->nodes ? call_loss(obj, t) : iso_failed(no_memory());
    iso_context()->objective = outer;
    t->expand = NULL;

    iso_problem *problem = write_outputs(obj, t, loss, gradients);
    for (size_t i = 0; i < obj->input_count; i++) {
        iso_free(obj->inputs[i].statistic);
        obj->inputs[i].statistic = NULL;
    }
    iso_free(loss);
    iso_free_all((iso_tensors){gradients, obj->input_count});
    free((void *)gradients);
    free(obj->nodes);
    return problem;
}

static iso_program *make_program(objective *obj) {
    /* Inputs and outputs share one array of ports, of which the inputs use only the start. */
    const size_t count = output_of(obj->input_count, 0);
    objective_source *source =
        calloc(1, sizeof *source + count * (sizeof(iso_port) + sizeof(port_name)));
    if (!source) return iso_failed_program(no_memory());
    source->objective = obj;
    port_name *names = (port_name *)(source->ports + count);
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(names[i].text, sizeof names[i].text, "%zu", i);
        const iso_dtype dtype = i < obj->input_count ? obj->inputs[i].value->dtype : ISO_F32;
        source->ports[i] = (iso_port){names[i].text, .dtype = dtype};
    }
    return iso_program_new((program_source){.self = source,
                                            .inputs = source->ports,
                                            .outputs = source->ports,
                                            .input_count = obj->input_count,
                                            .output_count = count,
                                            .takes_any_shape = true,
                                            .position_count = 1,
                                            .trace = trace_objective,
                                            .free = free},
                           &(iso_program_options){.seed = obj->seed});
}

/* Leaves *t as it is if the run gave no such output. */
static iso_problem *take_output(const objective *obj, iso_weights *outputs, size_t index,
                                iso_tensor **t) {
    const char *name = iso_program_output(obj->program, index)->name;
    if (!iso_find_weight(outputs, name)) return NULL;
    *t = iso_take(outputs, name);
    return iso_problem_copy(iso_check(*t));
}

iso_problem *iso_objective_run(objective *obj, int64_t number, float *loss) {
    if (!obj->loss) return iso_problem_new(ISO_INVALID_ARGUMENT, "the loss function is NULL");
    if (!obj->program) obj->program = make_program(obj);
    iso_problem *problem = iso_problem_copy(iso_check_program(obj->program));
    if (problem) {
        drop_inputs(obj, obj->input_count);
        return problem;
    }
    obj->program->keeps_arena = true;
    iso_weights *inputs = iso_new_weights();
    for (size_t i = 0; i < obj->input_count; i++)
        iso_put(inputs, iso_program_input(obj->program, i)->name, iso_copy(obj->inputs[i].value));
    /* A run's number is the counter of its random draws. */
    atomic_store(&obj->program->run_count, (uint64_t)number);
    iso_weights *outputs = iso_program_run_named(obj->program, inputs);
    problem = iso_problem_copy(iso_check_weights(outputs));
    if (!problem)
        problem =
            iso_item(iso_find_weight(outputs, iso_program_output(obj->program, 0)->name), loss);
    for (size_t i = 0; !problem && i < obj->input_count; i++) {
        problem = take_output(obj, outputs, output_of(i, GRADIENT), &obj->inputs[i].gradient);
        if (!problem)
            problem = take_output(obj, outputs, output_of(i, STATISTIC), &obj->inputs[i].statistic);
    }
    iso_weights_free(inputs);
    iso_weights_free(outputs);
    return problem;
}

void iso_objective_end_run(objective *obj) {
    for (size_t i = 0; i < obj->input_count; i++) {
        objective_input *input = &obj->inputs[i];
        iso_free_all(ISO_TENSORS(input->gradient, input->statistic));
        input->gradient = input->statistic = NULL;
        if (i < obj->weight_count) continue;
        iso_free(input->value);
        input->value = NULL;
    }
}

void iso_objective_clear(objective *obj) {
    iso_objective_end_run(obj);
    drop_inputs(obj, 0);
    free(obj->inputs);
}
