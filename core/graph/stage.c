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
    *a = (assumption){slot, kind, like ? *like : (iso_tensor){0}};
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

void iso_stage_clear(stage *s) {
    for (int i = 0; i < s->assumption_count; i++) iso_buffer_release(s->assumptions[i].like.buffer);
    free(s->assumptions);
    free(s->emptied);
    *s = (stage){0};
}
