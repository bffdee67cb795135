/* Drawing a sketch while a stage is traced. replay.c uses it. */
#include "graph/sketch.h"

#include "ops/layout/range.h"
#include "ops/layout/views.h"
#include "runtime/list.h"

#include <stdlib.h>

static void add_number(fold_key *key, int64_t number) { iso_key_add(key, &number, sizeof number); }

fold_key iso_form_key(const iso_tensor *t, bool is_placeholder) {
    fold_key key = {0};
    add_number(&key, is_placeholder ? (int64_t)t->dtype : -1);
    if (is_placeholder)
        iso_key_add(&key, t->shape.at, (size_t)t->shape.rank * sizeof *t->shape.at);
    else
        iso_key_add_operand(&key, t, (uintptr_t)t->constant);
    return key;
}

void iso_set_form(form *f, const iso_tensor *t) {
    buffer *old = f->like.buffer;
    f->like = *t;
    f->like.recorder = NULL;
    if (f->is_placeholder || t->constant) f->like.data = f->like.buffer = NULL;
    iso_buffer_retain(f->like.buffer);
    iso_buffer_release(old);
}

fold_key iso_node_facts(const node *n) {
    if (n->kind != OPERATION_NODE) return iso_form_key(&n->value, n->kind != CONSTANT_NODE);
    fold_key key = {0};
    add_number(&key, n->value.dtype);
    /* These params repeat the result's shape, which a replay checks in another way. */
    if (n->operation == &iso_slice_op) {
        slice_params p = *(const slice_params *)n->params;
        p.count = 0;
        iso_key_add(&key, &p, sizeof p);
    } else if (n->operation != &iso_reshape_op && n->operation != &iso_broadcast_op &&
               n->operation != &iso_range_op) {
        iso_key_add(&key, n->params, n->operation->params_size);
    }
    return key;
}

/* Numbers a node relative to a piece: the piece's own nodes count up from 0, and its operands down
 * from -2. */
static int64_t place_in_piece(const traced_piece *p, int index) {
    for (int i = 0; index != NO_NODE && index < p->first_node && i < p->in_count; i++)
        if (p->tensors[i] && is_placeholder(p->tensors[i]) && p->tensors[i]->node == index)
            return -2 - i;
    return index == NO_NODE ? NO_NODE : index < p->first_node ? INT64_MIN : index - p->first_node;
}

fold_key iso_piece_wiring(const graph *g, const traced_piece *p) {
    fold_key key = {0};
    add_number(&key, g->count - p->first_node);
    for (int index = p->first_node; index < g->count; index++) {
        const node *n = &g->nodes[index];
        add_number(&key, n->operation ? (intptr_t)n->operation : (intptr_t)n->kind);
        add_number(&key, n->operand_count);
        for (int i = 0; i < n->operand_count; i++)
            add_number(&key, place_in_piece(p, n->operands[i]));
    }
    for (int i = p->in_count; i < p->in_count + p->out_count; i++) {
        const iso_tensor *t = p->tensors[i];
        add_number(&key, place_in_piece(p, t && is_placeholder(t) ? t->node : NO_NODE));
    }
    return key;
}

static bool has_room(sketch *s, void *items, size_t *capacity, int needed, size_t size) {
    if (!iso_reserve(items, capacity, (size_t)needed, size)) s->is_spoilt = true;
    return !s->is_spoilt;
}

static int form_of(sketch *s, const iso_tensor *t) {
    if (!t || !has_room(s, &s->forms, &s->form_capacity, s->form_count + 1, sizeof(form)))
        return NO_FORM;
    const int number = iso_number_key(&s->form_keys, iso_form_key(t, is_placeholder(t)));
    s->is_spoilt |= number == NO_FORM;
    if (number == s->form_count) {
        s->forms[s->form_count++] = (form){.is_placeholder = is_placeholder(t)};
        iso_set_form(&s->forms[number], t);
    }
    return number;
}

void iso_sketch_fix(trace *t, const iso_tensor *constant) {
    const int number =
        t->sketch && !is_placeholder(constant) ? form_of(t->sketch, constant) : NO_FORM;
    if (number != NO_FORM) t->sketch->forms[number].is_fixed = true;
}

static void note_input(sketch *s, int assumption, int number) {
    if (!has_room(s, &s->input_forms, &s->input_capacity, assumption + 1, sizeof(int))) return;
    while (s->input_count <= assumption) s->input_forms[s->input_count++] = NO_FORM;
    s->input_forms[assumption] = number;
}

/* Takes the forms and the wiring over. */
static void add_piece(sketch *s, const graph *g, const traced_piece *added, int *forms,
                      fold_key wiring) {
    piece *p = &s->pieces[s->piece_count++];
    *p = (piece){added->id,
                 added->in_count,
                 added->out_count,
                 forms,
                 wiring,
                 s->node_count,
                 g->count - added->first_node};
    if (!has_room(s, &s->nodes, &s->node_capacity, s->node_count + p->node_count,
                  sizeof(sketched_node)))
        return;
    for (int i = added->first_node; i < g->count; i++) {
        s->nodes[s->node_count] = (sketched_node){.facts = iso_node_facts(&g->nodes[i])};
        s->is_spoilt |= s->nodes[s->node_count++].facts.is_short_of_memory;
    }
}

void iso_sketch_add(trace *t, traced_piece added) {
    sketch *s = t->sketch;
    graph *g = &t->graph;
    const int count = added.in_count + added.out_count;
    int *forms = calloc((size_t)count + 1, sizeof *forms);
    for (int i = 0; forms && i < count; i++) {
        const iso_tensor *tensor = added.tensors[i];
        forms[i] = form_of(s, tensor);
        iso_key_add(&added.facts, &forms[i], sizeof forms[i]);
        if (forms[i] == NO_FORM || i >= added.in_count) continue;
        if (is_placeholder(tensor) && g->nodes[tensor->node].kind == INPUT_NODE)
            note_input(s, g->nodes[tensor->node].assumption, forms[i]);
        else if (!added.is_from_piece[i])
            s->forms[forms[i]].is_fixed = true;
    }
    fold_key wiring = iso_piece_wiring(g, &added);
    iso_key_add(&added.facts, wiring.words, wiring.count * sizeof *wiring.words);
    for (int i = added.first_node; i < g->count; i++)
        if (g->nodes[i].operation)
            iso_key_add(&added.facts, g->nodes[i].params, g->nodes[i].operation->params_size);
    const int number = iso_number_key(&s->piece_keys, added.facts);
    s->is_spoilt |= !forms || wiring.is_short_of_memory || number < 0;

    if (number == s->piece_count &&
        has_room(s, &s->pieces, &s->piece_capacity, number + 1, sizeof(piece))) {
        add_piece(s, g, &added, forms, wiring);
    } else {
        free(forms);
        free(wiring.words);
    }
    for (int i = added.first_node; i < g->count && !s->is_spoilt; i++)
        g->nodes[i].sketched = 1 + s->pieces[number].first_node + i - added.first_node;
}

static void count_intact(sketch *s, const graph *g, int sign) {
    for (int i = 0; i < g->count; i++)
        if (g->nodes[i].sketched && !g->nodes[i].is_rewritten)
            s->nodes[g->nodes[i].sketched - 1].absorbed += sign;
}

void iso_sketch_count_traced(sketch *s, const graph *g) {
    iso_key_table_clear(&s->form_keys);
    iso_key_table_clear(&s->piece_keys);
    count_intact(s, g, 1);
}

void iso_sketch_count_planned(sketch *s, graph *g) {
    iso_graph_prune(g);
    count_intact(s, g, -1);
}

void iso_sketch_free(sketch *s, constant_cache *cache) {
    if (!s) return;
    iso_key_table_clear(&s->form_keys);
    iso_key_table_clear(&s->piece_keys);
    for (int i = 0; i < s->form_count; i++) iso_buffer_release(s->forms[i].like.buffer);
    for (int i = 0; i < s->piece_count; i++) {
        free(s->pieces[i].forms);
        free(s->pieces[i].wiring.words);
    }
    for (int i = 0; i < s->node_count; i++) free(s->nodes[i].facts.words);
    iso_release_constants(cache, &s->constants);
    free(s->forms);
    free(s->pieces);
    free(s->nodes);
    free(s->input_forms);
    free(s);
}
