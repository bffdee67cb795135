#include "tensor/layout.h"

#include <stdlib.h>

/* The axis that is `position` places from the outermost in memory. */
static int axis_at(layout order, int rank, int position) {
    if (order != CHANNELS_LAST || rank < 3 || position < rank - 3) return position;
    return position == rank - 1 ? rank - 3 : position + 1;
}

/* Unsigned, because a rule sets strides before its shape is checked for overflow. */
static void set_strides(iso_tensor *t, const int *outermost_first) {
    size_t stride = 1;
    for (int position = t->shape.rank - 1; position >= 0; position--) {
        int axis = outermost_first[position];
        t->strides[axis] = (ptrdiff_t)stride;
        if (t->shape.at[axis]) stride *= (size_t)t->shape.at[axis];
    }
}

void iso_set_layout(iso_tensor *t, layout wanted) {
    int axes[ISO_MAX_RANK];
    for (int i = 0; i < t->shape.rank; i++) axes[i] = axis_at(wanted, t->shape.rank, i);
    set_strides(t, axes);
}

void iso_set_layout_like(iso_tensor *t, const iso_tensor *model) {
    /* An insertion sort among the axes whose stride says something; the others keep their place. */
    int axes[ISO_MAX_RANK], places[ISO_MAX_RANK], count = 0;
    for (int axis = 0; axis < t->shape.rank; axis++) {
        axes[axis] = axis;
        if (model->shape.at[axis] < 2 || !model->strides[axis]) continue;
        places[count] = axis;
        int i = count++;
        for (; i && llabs(model->strides[axes[places[i - 1]]]) < llabs(model->strides[axis]); i--)
            axes[places[i]] = axes[places[i - 1]];
        axes[places[i]] = axis;
    }
    set_strides(t, axes);
}

ptrdiff_t iso_pixel_stride(const iso_tensor *t) {
    int channels = t->shape.rank - 3;
    for (int axis = t->shape.rank - 1; axis >= 0; axis--)
        if (axis != channels && t->shape.at[axis] > 1) return t->strides[axis];
    return (ptrdiff_t)t->shape.at[channels];
}

void iso_set_pixel_stride(iso_tensor *t, ptrdiff_t stride) {
    int64_t *channels = &t->shape.at[t->shape.rank - 3], own = *channels;
    *channels = stride;
    iso_set_layout(t, CHANNELS_LAST);
    *channels = own;
}

bool iso_has_layout(const iso_tensor *t, layout wanted) {
    int rank = t->shape.rank;
    if (wanted == ANY_LAYOUT || !shape_count(&t->shape)) return true;
    bool has_pixels = wanted == CHANNELS_LAST && rank >= 3;
    int64_t stride = 1;
    for (int position = rank - 1; position >= 0; position--) {
        int axis = axis_at(wanted, rank, position);
        if (t->shape.at[axis] > 1 && t->strides[axis] != stride) return false;
        stride *= t->shape.at[axis];
        if (has_pixels && position == rank - 1) {
            if (iso_pixel_stride(t) < stride) return false;
            stride = iso_pixel_stride(t);
        }
    }
    return true;
}

bool iso_same_layout(const iso_tensor *a, const iso_tensor *b) {
    if (!iso_same_dims(&a->shape, &b->shape)) return false;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (a->shape.at[axis] > 1 && a->strides[axis] != b->strides[axis]) return false;
    return true;
}

bool iso_is_gapless(const iso_tensor *t) {
    iso_tensor gapless = *t;
    iso_set_layout_like(&gapless, t);
    return iso_same_layout(t, &gapless);
}

ptrdiff_t iso_stored_count(const iso_tensor *t) {
    ptrdiff_t count = 1;
    for (int i = 0; i < t->shape.rank; i++)
        if (t->strides[i]) count *= (ptrdiff_t)t->shape.at[i];
    return count;
}

void iso_broadcast_strides(const iso_tensor *t, const iso_dims *shape, ptrdiff_t *strides) {
    for (int axis = 0; axis < shape->rank; axis++) {
        int own = axis - (shape->rank - t->shape.rank);
        strides[axis] = own >= 0 && t->shape.at[own] != 1 ? t->strides[own] : 0;
    }
}

ptrdiff_t iso_offset_of(const iso_dims *shape, const ptrdiff_t *strides, int rank,
                        ptrdiff_t index) {
    ptrdiff_t offset = 0;
    for (int axis = rank - 1; axis >= 0 && index; axis--) {
        ptrdiff_t extent = (ptrdiff_t)shape->at[axis];
        offset += index % extent * strides[axis];
        index /= extent;
    }
    return offset;
}
