/* A model as the source of a program: its nodes call the ordinary functions, under a trace.
 *
 * A node that needs the values of a placeholder waits, and so does all that depends on it. The
 * trace's results then hold the list of those nodes and the values that they read, and `finish`
 * runs them step by step after the compiled part. */
#include "onnx/lower/lowering.h"

#include "graph/trace.h"
#include "model/store.h"

#include <stdio.h>
#include <stdlib.h>

#define WAITING_NODES PRIVATE_MARK "nodes"

typedef struct private_name {
    char text[16];
} private_name;

static private_name name_of(int value) {
    private_name name;
    (void)snprintf(name.text, sizeof name.text, PRIVATE_MARK "%d", value);
    return name;
}

typedef struct walk {
    lowering step;
    iso_weights *results;
    bool *is_awaited; /* by value */
    int64_t *waiting_nodes;
    int waiting_count;
} walk;

static bool begin_walk(walk *w, const onnx_model *m, struct trace *trace, iso_weights *results) {
    const size_t count = (size_t)m->value_count;
    *w = (walk){.step = {.model = m,
                         .trace = trace,
                         .values = (iso_tensor **)calloc(count + 1, sizeof(iso_tensor *))},
                .results = results,
                .is_awaited = calloc(count + 1, sizeof(bool)),
                .waiting_nodes = calloc((size_t)m->node_count + 1, sizeof(int64_t))};
    if (!w->step.values || !w->is_awaited || !w->waiting_nodes)
        w->step.problem = iso_out_of_memory("the graph");
    return !w->step.problem;
}

static iso_tensor *as_output(iso_tensor *t, const iso_port *port) {
    if (is_float_type(port->declared_dtype)) t = iso_onnx_cast(t, port->declared_dtype);
    return iso_dtype_of(t) == port->dtype ? t : iso_cast(t, port->dtype);
}

static iso_problem *end_walk(walk *w) {
    lowering *l = &w->step;
    const port_list *outputs = &l->model->outputs;
    l->node = &(onnx_node){.inputs = outputs->values, .input_count = (int)outputs->count};
    for (int i = 0; i < (int)outputs->count && !l->problem; i++) {
        const char *name = outputs->ports[i].name;
        if (!has_operand(l, i) || iso_find_weight(w->results, name)) continue;
        iso_tensor *result = as_output(stored_operand(l, i), &outputs->ports[i]);
        iso_node_check(l, iso_problem_copy(iso_check(result)));
        iso_put(w->results, name, result);
    }
    l->node = NULL;
    for (int i = 0; l->values && i < l->model->value_count; i++) iso_free(l->values[i]);
    free((void *)l->values);
    free(w->is_awaited);
    free(w->waiting_nodes);
    iso_node_check(l, iso_problem_copy(iso_check_weights(w->results)));
    return l->problem;
}

/* Gives the next node to run. */
static int run_node(lowering *l, int index) {
    const onnx_node *n = l->node;
    if (is_guard(n)) {
        if (iso_count(iso_node_peek(l, 0)) != 1)
            iso_node_refuse(l, ISO_SHAPE_MISMATCH, "the condition must be one value");
        const bool is_taken = (iso_node_real(l, 0, 0) != 0) == (n->op == &iso_onnx_then_guard);
        return is_taken || l->problem ? index + 1 : n->branch_end;
    }
    iso_node_set_output(l, 0, n->op->lower(l));
    return index + 1;
}

/* A slice counts only its own elements, and a broadcast only its buffer. */
static int64_t bytes_of(const lowering *l, int value) {
    const iso_tensor *t = value == NO_VALUE ? NULL : l->values[value];
    return t && t->buffer ? smaller(byte_count(t), iso_buffer_bytes(t->buffer)) : 0;
}

static void release(lowering *l, const int *values, int count, int index) {
    for (int i = 0; i < count; i++) {
        if (values[i] == NO_VALUE || l->model->values[values[i]].last_use > index) continue;
        l->live_bytes -= bytes_of(l, values[i]);
        iso_free(l->values[values[i]]);
        l->values[values[i]] = NULL;
    }
}

static void leave_node(lowering *l, int index) {
    const onnx_node *n = l->node;
    release(l, n->inputs, n->input_count, index);
    release(l, n->outputs, n->output_count, index);
    l->problem = iso_problem_within(l->problem, "%s \"%s\"", n->op->name, n->name);
}

static bool reads_awaited_value(const walk *w, const onnx_node *n) {
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] != NO_VALUE && w->is_awaited[n->inputs[i]]) return true;
    return false;
}

static void put_off(walk *w, int index) {
    lowering *l = &w->step;
    const onnx_node *n = l->node;
    w->waiting_nodes[w->waiting_count++] = index;
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] != NO_VALUE && l->values[n->inputs[i]])
            iso_put(w->results, name_of(n->inputs[i]).text, operand(l, i));
    release(l, n->outputs, n->output_count, INT32_MAX);
    for (int i = 0; i < n->output_count; i++)
        if (n->outputs[i] != NO_VALUE) w->is_awaited[n->outputs[i]] = true;
}

static void trace_nodes(walk *w) {
    lowering *l = &w->step;
    int undecided_until = 0; /* the end of the branches that may or may not be taken */
    for (int index = 0, next = 0; index < l->model->node_count && !l->problem; index = next) {
        const onnx_node *n = l->node = &l->model->nodes[index];
        bool waits = index < undecided_until || reads_awaited_value(w, n);
        next = waits ? index + 1 : run_node(l, index);
        if (iso_problem_code(l->problem) == ISO_NO_VALUES) {
            iso_problem_free(l->problem);
            l->problem = NULL;
            waits = true;
        }
        if (waits) put_off(w, index);
        if (waits && n->branch_end > undecided_until) undecided_until = n->branch_end;
        leave_node(l, index);
    }
}

static iso_problem *trace_model(void *self, struct trace *trace, const iso_tensor *const *inputs,
                                iso_weights *results) {
    const onnx_model *m = self;
    if (m->is_outline) return iso_problem_new(ISO_UNSUPPORTED, "only the ports were loaded");
    walk w;
    lowering *l = &w.step;
    if (!begin_walk(&w, m, trace, results)) return end_walk(&w);
    for (size_t i = 0; i < m->inputs.count; i++) {
        const int value = m->inputs.values[i];
        l->values[value] = iso_onnx_cast(iso_copy(inputs[i]), m->values[value].type);
        iso_node_check(l, iso_problem_copy(iso_check(l->values[value])));
    }
    trace_nodes(&w);
    if (w.waiting_count) {
        iso_tensor *list =
            iso_from_list_i64(ISO_DIMS(w.waiting_count), w.waiting_nodes, (size_t)w.waiting_count);
        iso_put(results, WAITING_NODES, iso_node_constant(l, list));
    }
    return end_walk(&w);
}

static void fetch_operands(walk *w) {
    lowering *l = &w->step;
    for (int i = 0; i < l->node->input_count; i++) {
        const int value = l->node->inputs[i];
        if (value == NO_VALUE || has_operand(l, i)) continue;
        const iso_tensor *left = iso_find_weight(w->results, name_of(value).text);
        if (!left) continue; /* the result of a branch that was not taken */
        l->values[value] = iso_trace_constant(l->trace, left);
        l->live_bytes += bytes_of(l, value);
        iso_node_check(l, iso_problem_copy(iso_check(l->values[value])));
    }
}

static iso_problem *finish_model(void *self, struct trace *trace, iso_weights *results) {
    const onnx_model *m = self;
    const iso_tensor *list = iso_find_weight(results, WAITING_NODES);
    walk w;
    lowering *l = &w.step;
    if (begin_walk(&w, m, trace, results))
        l->problem = iso_to_list_i64(list, w.waiting_nodes, (size_t)m->node_count);
    for (int i = 0, next = 0; i < iso_count(list) && !l->problem; i++) {
        const int index = (int)w.waiting_nodes[i];
        if (index < next) continue;
        l->node = &m->nodes[index];
        fetch_operands(&w);
        if (!l->problem) next = run_node(l, index);
        /* The trace bounds each result alone. */
        for (int k = 0; k < l->node->output_count; k++)
            l->live_bytes += bytes_of(l, l->node->outputs[k]);
        const int64_t live = l->live_bytes < PTRDIFF_MAX ? l->live_bytes : PTRDIFF_MAX;
        iso_node_check(l, iso_trace_check_memory(trace, "the live values", (ptrdiff_t)live));
        leave_node(l, index);
    }
    return end_walk(&w);
}

static void free_model(void *self) {
    iso_onnx_clear(self);
    free(self);
}

iso_program *iso_onnx_program(onnx_model *m, const iso_program_options *options) {
    onnx_model *kept = m->problem ? NULL : malloc(sizeof *kept);
    if (!kept) {
        iso_problem *problem =
            m->problem ? iso_problem_copy(m->problem) : iso_out_of_memory("load_program");
        iso_onnx_clear(m);
        return iso_failed_program(problem);
    }
    *kept = *m;
    for (size_t i = 0; options && options->declared_types && i < m->outputs.count; i++)
        m->outputs.ports[i].dtype = m->outputs.ports[i].declared_dtype;
    const program_source source = {.self = kept,
                                   .inputs = m->inputs.ports,
                                   .outputs = m->outputs.ports,
                                   .input_count = m->inputs.count,
                                   .output_count = m->outputs.count,
                                   .trace = trace_model,
                                   .finish = finish_model,
                                   .free = free_model};
    return iso_program_new(source, options);
}

const onnx_model *iso_onnx_model_of(const iso_program *program) {
    const program_source *source = iso_program_source(program);
    return source->trace == trace_model ? source->self : NULL;
}
