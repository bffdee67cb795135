#include "graph/stage.h"

#include "graph/fold_key.h"
#include "runtime/list.h"

#include <stdlib.h>
#include <string.h>

bool iso_assume(stage *s, int slot, assumed kind, const iso_tensor *like) {
    if (!iso_reserve(&s->assumptions, &s->assumption_capacity, (size_t)s->assumption_count + 1,
                     sizeof(assumption)))
        return false;
    assumption *a = &s->assumptions[s->assumption_count++];
    *a = (assumption){slot, kind, .like = like ? *like : (iso_tensor){0}};
    if (kind != HAS_VALUES || a->like.constant) a->like.data = a->like.buffer = NULL;
    iso_buffer_retain(a->like.buffer);
    return true;
}

static const void *element_number(const iso_tensor *t, ptrdiff_t index) {
    return element_at(t, iso_offset_of(&t->shape, t->strides, t->shape.rank, index));
}

/* Large tensors are only compared by where they lie. A false "no" costs just another plan. */
static bool has_values_of(const iso_tensor *t, const iso_tensor *like) {
    if (t->constant || like->constant)
        return t->constant == like->constant && t->constant_offset == like->constant_offset &&
               iso_same_layout(t, like);
    if (t->data == like->data && iso_same_layout(t, like)) return true;
    if (!iso_same_dims(&t->shape, &like->shape) || byte_count(t) > LARGEST_SMALL_BYTES)
        return false;
    for (ptrdiff_t i = 0, count = shape_count(&t->shape); i < count; i++)
        if (memcmp(element_number(t, i), element_number(like, i), (size_t)dtype_size(t->dtype)) !=
            0)
            return false;
    return true;
}

static bool holds(const assumption *a, slot in) {
    if (a->kind == IS_EMPTY || !in.value) return a->kind == IS_EMPTY && !in.value;
    if (in.value->dtype != a->like.dtype) return false;
    if (a->kind == HAS_VALUES) return has_values_of(in.value, &a->like);
    return !in.keeper && iso_same_layout(in.value, &a->like);
}

bool iso_assumptions_hold(const stage *s, const slot *slots) {
    for (int i = 0; i < s->assumption_count; i++)
        if (!holds(&s->assumptions[i], slots[s->assumptions[i].slot])) return false;
    return true;
}

/* A bit per axis in which the shapes differ; all bits if the ranks do. */
static unsigned differing_axes(const iso_dims *a, const iso_dims *b) {
    unsigned axes = a->rank == b->rank ? 0 : ~0U;
    for (int axis = 0; axis < a->rank && axis < b->rank; axis++)
        axes |= (unsigned)(a->at[axis] != b->at[axis]) << axis;
    return axes;
}

static bool is_variable_like(const assumption *a, slot in) {
    return in.value && !in.keeper && in.value->dtype == a->like.dtype &&
           in.value->shape.rank == a->like.shape.rank;
}

bool iso_holds_when_stretched(const stage *s, const slot *slots) {
    for (const assumption *a = s->assumptions; a < s->assumptions + s->assumption_count; a++) {
        const slot in = slots[a->slot];
        if (a->kind != IS_VARIABLE
                ? !holds(a, in)
                : !is_variable_like(a, in) ||
                      differing_axes(&in.value->shape, &a->like.shape) & ~a->growing_axes)
            return false;
    }
    return true;
}

bool iso_has_grown_by_one(const stage *s, const slot *slots) {
    bool has_grown = false;
    for (int i = 0; i < s->assumption_count; i++) {
        const assumption *a = &s->assumptions[i];
        if (a->kind != IS_VARIABLE ? !holds(a, slots[a->slot])
                                   : !is_variable_like(a, slots[a->slot]))
            return false;
        for (int axis = 0; a->kind == IS_VARIABLE && axis < a->like.shape.rank; axis++) {
            const int64_t growth = slots[a->slot].value->shape.at[axis] - a->like.shape.at[axis];
            if (growth != 0 && growth != 1) return false;
            has_grown |= growth;
        }
    }
    return has_grown;
}

void iso_mark_growing_axes(stage *s, const stage *earlier) {
    for (assumption *a = s->assumptions; a < s->assumptions + s->assumption_count; a++)
        for (int i = 0; a->kind == IS_VARIABLE && i < earlier->assumption_count; i++)
            if (earlier->assumptions[i].slot == a->slot)
                a->growing_axes =
                    differing_axes(&a->like.shape, &earlier->assumptions[i].like.shape);
}

void iso_stage_clear(stage *s) {
    for (int i = 0; i < s->assumption_count; i++) iso_buffer_release(s->assumptions[i].like.buffer);
    free(s->assumptions);
    free(s->emptied);
    *s = (stage){0};
}
