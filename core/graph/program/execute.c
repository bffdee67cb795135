#include "graph/program/execute.h"

#include "ops/layout/cache.h"
#include "platform.h"

#include <string.h>

typedef struct region {
    buffer *buffer;
    char *start;
} region;

/* What one stage of a run works with. */
typedef struct workspace {
    run *run;
    plan *plan;
    iso_tensor *operands; /* the start of one allocation, which holds the other lists too */
    size_t bytes;         /* of that allocation */
    region *regions;
    const iso_tensor **in;
    iso_tensor **outputs;
} workspace;

void iso_set_slot(run *r, int index, iso_tensor *value) {
    slot *s = &r->slots[index];
    iso_free(s->value);
    release_plan(s->owner);
    *s = (slot){.value = value};
}

static void set_value(iso_tensor *value, const workspace *w, int index) {
    const place at = w->plan->steps[index].place;
    const iso_tensor *constant = &w->plan->steps[at.constant].value;
    const region home =
        at.region == NO_REGION ? (region){constant->buffer, constant->data} : w->regions[at.region];
    *value = w->plan->steps[index].value;
    value->buffer = home.buffer;
    value->data = home.start ? home.start + at.offset : NULL;
    value->workers = (int)larger(value->workers, w->run->workers);
}

/* Claims the spare room in the buffer of an append's first operand, so that the result extends it
 * in place. NULL if there is too little, or if it is taken, as when two continuations share one
 * cache. */
static buffer *claim_room(const workspace *w, planned_region wanted) {
    if (wanted.append == NO_STEP) return NULL;
    const step *s = &w->plan->steps[wanted.append];
    iso_tensor old, place = s->value;
    set_value(&old, w, operands_of(w->plan, s)[0]);
    place.shape = old.shape;
    bool has_room =
        old.data == iso_buffer_data(old.buffer) && iso_same_layout(&old, &place) &&
        iso_buffer_bytes(old.buffer) >= wanted.bytes &&
        iso_buffer_claim(old.buffer, shape_count(&old.shape), shape_count(&s->value.shape));
    return has_room ? iso_buffer_retain(old.buffer) : NULL;
}

static buffer *new_buffer(const workspace *w, planned_region wanted) {
    buffer *b = iso_buffer_new(wanted.bytes);
    if (b) iso_buffer_charge(b, w->run->account, wanted.bytes);
    if (b && wanted.append != NO_STEP)
        iso_buffer_set_filled(b, shape_count(&w->plan->steps[wanted.append].value.shape));
    return b;
}

static bool keeps_region(const workspace *w, int index) {
    return w->run->program->keeps_arena && index == arena_region(w->plan) &&
           !iso_host_reuses((size_t)w->plan->regions[index].bytes);
}

/* The program's spare arena if that is large enough, and else a new one. */
static buffer *take_arena(iso_program *program, ptrdiff_t bytes) {
    buffer *spare = atomic_exchange(&program->spare_arena, NULL);
    if (spare && iso_buffer_bytes(spare) >= bytes) return spare;
    iso_buffer_release(spare);
    return iso_buffer_new(bytes);
}

static void release_region(const workspace *w, int index) {
    buffer *b = w->regions[index].buffer;
    if (keeps_region(w, index)) b = atomic_exchange(&w->run->program->spare_arena, b);
    iso_buffer_release(b);
}

static bool allocate(workspace *w) {
    const plan *p = w->plan;
    size_t operands = (size_t)p->most_operands, regions = (size_t)p->region_count;
    size_t pointers = operands + (size_t)p->optimized->graph.output_count;
    w->bytes = iso_block_size(operands * sizeof(iso_tensor) + regions * sizeof(region) +
                              pointers * sizeof(iso_tensor *));
    w->operands = iso_take_block(OBJECT_BLOCK, w->bytes);
    if (!w->operands) return false;
    memset(w->operands, 0, w->bytes);
    w->regions = (region *)(w->operands + operands);
    w->in = (const iso_tensor **)(w->regions + regions);
    w->outputs = (iso_tensor **)(w->in + operands);
    for (int i = 0; i < arena_region(p); i++) {
        const iso_tensor *input = w->run->slots[p->stage.assumptions[i].slot].value;
        if (input) w->regions[i] = (region){iso_buffer_retain(input->buffer), input->data};
    }
    for (int i = arena_region(p); i < p->region_count; i++) {
        buffer *b = keeps_region(w, i) ? take_arena(w->run->program, p->regions[i].bytes)
                                       : claim_room(w, p->regions[i]);
        if (!b && !(b = new_buffer(w, p->regions[i]))) return false;
        w->regions[i] = (region){b, iso_buffer_data(b)};
    }
    return true;
}

/* A padded batch may write over rows of its past, which shows only in the run. The result then gets
 * a buffer of its own after all, because others may still read that past. */
static iso_problem *copy_if_past_changes(const workspace *w, call *c, int index) {
    const int home = w->plan->steps[index].place.region;
    if (c->out.buffer != c->in[0]->buffer || iso_keeps_whole_past(c)) return NULL;
    buffer *own = new_buffer(w, w->plan->regions[home]);
    if (!own) return iso_out_of_memory("the cache");
    iso_buffer_release(w->regions[home].buffer);
    w->regions[home] = (region){own, iso_buffer_data(own)};
    set_value(&c->out, w, index);
    return NULL;
}

static iso_problem *compute(const workspace *w, int index) {
    const plan *p = w->plan;
    const step *s = &p->steps[index];
    for (int i = 0; i < s->operand_count; i++) {
        const int operand = operands_of(p, s)[i];
        w->in[i] = operand < 0 ? planned_value(p, operand) : &w->operands[i];
        if (operand >= 0) set_value(&w->operands[i], w, operand);
    }
    call c = {s->operation,
              s->params,
              w->in,
              s->operand_count,
              p->config.kernels,
              .may_overwrite = s->may_overwrite,
              p->shared_scratch_bytes,
              p->worker_scratch_bytes,
              s->flops};
    set_value(&c.out, w, index);
    iso_problem *problem =
        c.operation == &iso_append_cache_op ? copy_if_past_changes(w, &c, index) : NULL;
    if (problem) return problem;
    c.threads = w->plan->config.threads;
    if (c.out.workers) c.threads = (int)smaller(c.threads, c.out.workers);
    iso_give_scratch(&c, w->regions[arena_region(w->plan)].start);
    uint64_t mode = iso_host_enter_float_mode();
    problem = iso_perform(&c);
    iso_host_leave_float_mode(mode);
    if (!problem || !s->node->origin.kind) return problem;
    return iso_problem_within(problem, "%s \"%s\"", s->node->origin.kind, s->node->origin.name);
}

static iso_problem *run_steps(const workspace *w) {
    const run *r = w->run;
    for (int index = 0; index < w->plan->step_count; index++) {
        const step *s = &w->plan->steps[index];
        if (!s->operation || s->is_view || !shape_count(&s->value.shape)) continue;
        double start = r->report ? iso_host_milliseconds() : 0;
        iso_problem *problem = compute(w, index);
        if (problem) return problem;
        if (r->report)
            r->report(&(iso_node_time){s->operation->name, s->value.shape,
                                       iso_host_milliseconds() - start, s->flops},
                      r->user);
    }
    return NULL;
}

/* All slots change or none does, so a stage that runs out of memory can start again. */
static iso_problem *update_slots(const workspace *w) {
    plan *p = w->plan;
    const graph *g = &p->optimized->graph;
    for (int i = 0; i < g->output_count; i++) {
        iso_tensor value;
        set_value(&value, w, p->outputs[i]);
        if (!g->outputs[i].stays_constant) value.constant = NULL;
        w->outputs[i] = iso_new_handle(&value);
        if (!w->outputs[i]->problem) continue;
        iso_free_all((iso_tensors){w->outputs, (size_t)i});
        return iso_out_of_memory("run");
    }
    for (int i = 0; i < p->stage.emptied_count; i++)
        iso_set_slot(w->run, p->stage.emptied[i], NULL);
    for (int i = 0; i < g->output_count; i++) {
        const graph_output *output = &g->outputs[i];
        iso_set_slot(w->run, output->slot, w->outputs[i]);
        if (!output->stays_constant) continue;
        w->run->slots[output->slot].owner = p;
        atomic_fetch_add(&p->users, 1);
    }
    return NULL;
}

iso_problem *iso_run_make_room(run *r, int64_t bytes) {
    int64_t live = iso_account_bytes(r->account);
    bytes = bytes > INT64_MAX - live ? INT64_MAX : live + bytes;
    iso_problem *problem = iso_make_room(&r->program->constants, "a run's live values", bytes);
    if (!problem && bytes > r->most_bytes) r->most_bytes = bytes;
    return problem;
}

iso_problem *iso_run_iterate(run *r, int64_t count) {
    int64_t most = r->program->options.max_iterations;
    if (count > most - r->iterations)
        return iso_problem_new(ISO_LIMIT_EXCEEDED,
                               "the run passes the program's max_iterations of %lld",
                               (long long)most);
    r->iterations += count;
    return NULL;
}

static iso_problem *run_plan(run *r, plan *p) {
    iso_problem *problem = iso_run_make_room(r, p->bytes);
    if (problem) return problem;
    workspace w = {.run = r, .plan = p};
    problem = allocate(&w) ? run_steps(&w) : iso_out_of_memory("run");
    if (!problem) problem = update_slots(&w);
    for (int i = 0; w.regions && i < p->region_count; i++) release_region(&w, i);
    iso_return_block(OBJECT_BLOCK, w.operands, w.bytes);
    return problem;
}

static iso_problem *run_stage(run *r, int *position) {
    plan *p = NULL;
    /* Planning bypasses the free lists: what it frees, such as a weight that it has packed, is of
     * no use to the next run. */
    free_lists *kept = r->context.free_lists;
    r->context.free_lists = NULL;
    iso_problem *problem = iso_find_plan(r->program, r->config, *position, r->slots, &p);
    r->context.free_lists = kept;
    if (!problem) problem = run_plan(r, p);
    if (!problem) *position = p->stage.next;
    release_plan(p);
    return problem;
}

iso_problem *iso_execute(run *r) {
    uint64_t run_number = atomic_fetch_add(&r->program->run_count, 1);
    int64_t state[] = {(int64_t)r->program->options.seed, (int64_t)(run_number << 32)};
    iso_tensor *random = iso_from_list_i64(ISO_DIMS(2), state, COUNT_OF(state));
    iso_set_slot(r, RANDOM_SLOT, random);
    iso_problem *problem = iso_problem_copy(random->problem);
    for (int position = 0; !problem && position != END_OF_RUN;) {
        if (is_cancelled(r->context.cancellation, 0)) break;
        if (position < END_OF_RUN) {
            problem = r->program->source.act(r->program->source.self, r, &position);
            continue;
        }
        problem = run_stage(r, &position);
        /* The plans for other shapes may be what fills the memory. */
        if (iso_problem_code(problem) == ISO_OUT_OF_MEMORY && iso_evict_plans(r->program)) {
            iso_problem_free(problem);
            problem = run_stage(r, &position);
        }
        ((uint64_t *)random->data)[1]++;
    }
    if (r->context.cancellation && atomic_load(&r->context.cancellation->has_happened)) {
        /* The next run draws the random numbers that this one would have. */
        atomic_compare_exchange_strong(&r->program->run_count,
                                       &(unsigned long long){run_number + 1}, run_number);
        iso_problem_free(problem);
        return iso_cancelled();
    }
    if (!problem) atomic_store(&r->program->latest_bytes, r->most_bytes);
    return problem;
}
