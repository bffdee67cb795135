/* Running a plan. All that a run changes is its own, so threads may share the plan. */
#include "graph/program/plan.h"
#include "platform.h"

#include <stdlib.h>

typedef struct region {
    buffer *buffer;
    char *start;
} region;

typedef struct run {
    const plan *plan;
    region *regions;
    iso_tensor *operands;
    const iso_tensor **in;
    int workers; /* the inputs' limit on threads */
} run;

static iso_tensor value_of(const run *r, int index) {
    iso_tensor value = r->plan->graph.nodes[index].value;
    place at = r->plan->places[index];
    if (at.region != NO_REGION) {
        value.buffer = r->regions[at.region].buffer;
        value.data = r->regions[at.region].start + at.offset;
    }
    value.workers = (int)larger(value.workers, r->workers);
    return value;
}

static bool allocate(run *r, const iso_tensor *const *inputs) {
    const plan *p = r->plan;
    r->regions = calloc((size_t)p->region_count, sizeof *r->regions);
    r->operands = calloc((size_t)p->most_operands, sizeof *r->operands);
    r->in = calloc((size_t)p->most_operands, sizeof *r->in);
    if (!r->regions || !r->operands || !r->in) return false;
    for (int i = 0; i < p->graph.input_count; i++) {
        r->regions[i] = (region){iso_buffer_retain(inputs[i]->buffer), inputs[i]->data};
        r->workers = (int)larger(r->workers, inputs[i]->workers);
    }
    for (int i = arena_region(p); i < p->region_count; i++) {
        buffer *b = iso_buffer_new(p->region_bytes[i]);
        if (!b) return false;
        r->regions[i] = (region){b, iso_buffer_data(b)};
    }
    return true;
}

static iso_problem *compute(const run *r, const step *s) {
    const node *n = &r->plan->graph.nodes[s->node];
    for (int i = 0; i < n->operand_count; i++) {
        r->in[i] = n->operands[i] == NO_NODE ? NULL : &r->operands[i];
        if (r->in[i]) r->operands[i] = value_of(r, n->operands[i]);
    }
    call c = s->call;
    c.in = r->in;
    c.out = value_of(r, s->node);
    c.threads = r->plan->engine.threads;
    if (c.out.workers) c.threads = (int)smaller(c.threads, c.out.workers);
    iso_give_scratch(&c, r->regions[arena_region(r->plan)].start);
    uint64_t mode = iso_host_enter_float_mode();
    iso_problem *problem = c.operation->compute(&c);
    iso_host_leave_float_mode(mode);
    return problem;
}

static iso_problem *run_steps(const run *r, iso_node_reporter report, void *user) {
    for (const step *s = r->plan->steps; s < r->plan->steps + r->plan->step_count; s++) {
        const call *c = &s->call;
        if (c->is_view || !shape_count(&c->out.shape)) continue;
        double start = report ? iso_host_milliseconds() : 0;
        iso_problem *problem = compute(r, s);
        if (problem) return problem;
        if (report)
            report(&(iso_node_time){c->operation->name, c->out.shape,
                                    iso_host_milliseconds() - start, c->flops},
                   user);
    }
    return NULL;
}

iso_problem *iso_execute(const plan *p, const iso_tensor *const *inputs, iso_weights *results,
                         iso_node_reporter report, void *user) {
    run r = {.plan = p};
    bool has_memory = allocate(&r, inputs);
    iso_problem *problem = has_memory ? run_steps(&r, report, user) : iso_out_of_memory("run");
    for (int i = 0; has_memory && !problem && i < p->graph.output_count; i++) {
        iso_tensor value = value_of(&r, p->graph.outputs[i]);
        iso_put(results, p->graph.output_names[i], iso_new_handle(&value));
    }
    for (int i = 0; r.regions && i < p->region_count; i++) iso_buffer_release(r.regions[i].buffer);
    free(r.regions);
    free(r.operands);
    free(r.in);
    return problem ? problem : iso_problem_copy(iso_check_weights(results));
}
