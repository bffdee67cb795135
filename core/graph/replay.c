/* Tracing a sketched stage again, for other lengths. */
#include "graph/sketch.h"

#include <stdlib.h>

enum { MOST_EXTENTS = 64 };

typedef struct extent_pair {
    int64_t old, now;
} extent_pair;

typedef struct replay {
    sketch *sketch;
    trace *trace;
    /* What became of each extent of the placeholders that the replay has met. */
    extent_pair extents[MOST_EXTENTS];
    int extent_count;
} replay;

/* Passes match on which extents are equal, and on which are 0 or 1. All of that must stay so. */
static bool note_extent(replay *r, extent_pair met) {
    if (met.old != met.now && (met.old < 2 || met.now < 2)) return false;
    for (const extent_pair *known = r->extents; known < r->extents + r->extent_count; known++)
        if (known->old == met.old || known->now == met.now)
            return known->old == met.old && known->now == met.now;
    if (r->extent_count == MOST_EXTENTS) return false;
    r->extents[r->extent_count++] = met;
    return true;
}

static bool note_extents(replay *r, const iso_tensor *old, const iso_tensor *now) {
    bool are_alike = old->dtype == now->dtype && old->shape.rank == now->shape.rank;
    for (int axis = 0; are_alike && axis < old->shape.rank; axis++)
        are_alike = note_extent(r, (extent_pair){old->shape.at[axis], now->shape.at[axis]});
    return are_alike;
}

/* Uses up `b`. */
static bool equals(const fold_key *a, fold_key b) {
    const bool is_same = !a->is_short_of_memory && !b.is_short_of_memory && iso_same_key(a, &b);
    free(b.words);
    return is_same;
}

static bool has_form(const form *f, const iso_tensor *t) {
    if (f->is_placeholder)
        return t->dtype == f->like.dtype && iso_same_dims(&t->shape, &f->like.shape);
    fold_key key = iso_form_key(&f->like, false);
    const bool is_same = equals(&key, iso_form_key(t, false));
    free(key.words);
    return is_same;
}

/* The first tensor with this form sets its new shape or values. Later ones must match. */
static bool settle(replay *r, int number, const iso_tensor *t) {
    form *f = &r->sketch->forms[number];
    const bool was_settled = f->is_settled;
    f->is_settled = true;
    if (has_form(f, t)) return true;
    if (was_settled || (f->is_placeholder && !note_extents(r, &f->like, t))) return false;
    f->has_changed = true;
    iso_set_form(f, t);
    return true;
}

static bool settle_result(replay *r, int number, const iso_tensor *t) {
    if (number == NO_FORM || !t) return number == NO_FORM && !t;
    if (r->sketch->forms[number].is_placeholder != is_placeholder(t)) return false;
    if (!t->constant || t->constant == r->sketch->forms[number].like.constant)
        return settle(r, number, t);
    /* The form must outlast the constants of this replay, so it holds the values itself. */
    iso_problem *problem = iso_check_values("compile", t);
    iso_problem_free(problem);
    iso_tensor plain = *t;
    plain.constant = NULL;
    return !problem && settle(r, number, &plain);
}

static bool trace_again(replay *r, const piece *p, piece_tracer *trace_piece, void *source) {
    iso_tensor *tensors[MOST_PIECE_TENSORS] = {0};
    bool fits = true;
    for (int i = 0; i < p->in_count; i++) {
        if (p->forms[i] == NO_FORM) continue;
        const form *f = &r->sketch->forms[p->forms[i]];
        tensors[i] = f->is_placeholder ? iso_trace_stand_in(r->trace, &f->like)
                                       : iso_trace_constant(r->trace, &f->like);
        fits &= !tensors[i]->problem &&
                (f->has_changed || !f->is_placeholder || note_extents(r, &f->like, &f->like));
    }
    const graph *g = &r->trace->graph;
    const traced_piece again = {.tensors = (const iso_tensor *const *)tensors,
                                .in_count = p->in_count,
                                .out_count = p->out_count,
                                .first_node = g->count};
    iso_problem *problem = fits ? trace_piece(source, r->trace, p->id, tensors) : NULL;
    iso_problem_free(problem); /* planning anew will meet it again, and report it */
    fits = fits && !problem && equals(&p->wiring, iso_piece_wiring(g, &again));
    for (int i = p->in_count; fits && i < p->in_count + p->out_count; i++)
        fits = settle_result(r, p->forms[i], tensors[i]);
    for (int i = 0; fits && i < p->node_count; i++) {
        sketched_node *n = &r->sketch->nodes[p->first_node + i];
        n->replayed = again.first_node + i;
        fits = !n->absorbed || equals(&n->facts, iso_node_facts(&g->nodes[n->replayed]));
    }
    iso_free_all((iso_tensors){tensors, (size_t)(p->in_count + p->out_count)});
    return fits;
}

static bool any_has_changed(const sketch *s, const int *forms, int count) {
    for (int i = 0; i < count; i++)
        if (forms[i] != NO_FORM && s->forms[forms[i]].has_changed) return true;
    return false;
}

bool iso_sketch_replay(sketch *s, const stage *assumed, trace *t, piece_tracer *trace_piece,
                       void *source) {
    replay r = {.sketch = s, .trace = t};
    bool fits = !s->is_spoilt;
    for (int i = 0; i < s->form_count; i++) {
        s->forms[i].is_settled = s->forms[i].is_fixed;
        s->forms[i].has_changed = false;
    }
    for (int i = 0; i < s->node_count; i++) s->nodes[i].replayed = NO_NODE;
    for (int i = 0; fits && i < s->input_count; i++)
        if (s->input_forms[i] != NO_FORM)
            fits = settle(&r, s->input_forms[i], t->slots[assumed->assumptions[i].slot].value);

    for (int index = 0; fits && index < s->piece_count; index++) {
        const piece *p = &s->pieces[index];
        const int *results = p->forms + p->in_count;
        if (any_has_changed(s, p->forms, p->in_count)) {
            fits = trace_again(&r, p, trace_piece, source);
            continue;
        }
        fits = !any_has_changed(s, results, p->out_count);
        for (int i = 0; i < p->out_count; i++)
            if (results[i] != NO_FORM) s->forms[results[i]].is_settled = true;
    }
    return fits;
}
