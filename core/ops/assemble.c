#include "ops/assemble.h"

#include "ops/axis.h"
#include "ops/copy.h"
#include "ops/walk.h"
#include "runtime/parallel.h"

#include <isotensor/shaping.h>
#include <string.h>

/* `count` elements of t from `start` along the axis. */
static iso_tensor part_of(const iso_tensor *t, int axis, int64_t start, int64_t count) {
    iso_tensor part = *t;
    part.shape.at[axis] = count;
    if (count) part.data = element_at(t, (ptrdiff_t)start * t->strides[axis]);
    return part;
}

/* Checks that the operands differ only along the axis, and gives the result their common type. */
static iso_problem *check_parts(call *c, int axis) {
    c->out.shape = c->in[0]->shape;
    c->out.dtype = c->in[0]->dtype;
    for (int i = 1; i < c->count; i++) {
        iso_dims shape = c->in[i]->shape;
        shape.at[axis] = c->out.shape.at[axis];
        if (!iso_same_dims(&shape, &c->out.shape))
            return iso_refuse(c, ISO_SHAPE_MISMATCH, "shapes %s and %s differ outside axis %d",
                              iso_dims_text(c->out.shape).text, iso_dims_text(c->in[i]->shape).text,
                              axis);
        if (c->in[i]->dtype == ISO_F32) c->out.dtype = ISO_F32;
    }
    return NULL;
}

/* The result, whose shape is set, is channels-last if any operand is only that. */
static void keep_channels_last(call *c) {
    for (int i = 0; i < c->count; i++)
        c->has_strides |=
            iso_has_layout(c->in[i], CHANNELS_LAST) && !iso_has_layout(c->in[i], ROW_MAJOR);
    if (c->has_strides) iso_set_layout(&c->out, CHANNELS_LAST);
}

static iso_problem *extend(call *c, int axis, int64_t more) {
    int64_t *extent = &c->out.shape.at[axis];
    if (!__builtin_add_overflow(*extent, more, extent)) return NULL;
    return iso_refuse(c, ISO_LIMIT_EXCEEDED, "axis %d is too long for one tensor", axis);
}

static iso_problem *concat_rule(call *c) {
    int axis = 0;
    iso_problem *problem = find_axis(c, *(const int *)c->params, &axis);
    if (!problem) problem = check_parts(c, axis);
    for (int i = 1; !problem && i < c->count; i++)
        problem = extend(c, axis, c->in[i]->shape.at[axis]);
    if (!problem) keep_channels_last(c);
    return problem;
}

/* Copies each part's elements from `begin` to `end` along another axis than the joining one. */
static void join_slab(const call *c, int across, int64_t begin, int64_t end) {
    int axis = from_start(c->in[0], *(const int *)c->params);
    int64_t start = 0;
    for (int i = 0; i < c->count; i++) {
        iso_tensor part = *c->in[i], place = part_of(&c->out, axis, start, part.shape.at[axis]);
        start += part.shape.at[axis];
        if (across != axis && part.shape.at[axis]) {
            place = part_of(&place, across, begin, end - begin);
            part = part_of(&part, across, begin, end - begin);
        }
        iso_copy_elements(c, &place, &part);
    }
}

typedef struct slabs {
    call alone; /* on one thread */
    int across;
    ptrdiff_t thickness;
} slabs;

static void join_slabs(void *job, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const slabs *s = job;
    for (; begin < end; begin += s->thickness)
        join_slab(&s->alone, s->across, begin, smaller(begin + s->thickness, end));
}

/* Where the parts interleave in memory, each slab of the result is finished while it is in cache.
 */
static iso_problem *concatenate(const call *c) {
    enum { SLAB_ELEMENTS = 32 << 10 };
    int axis = from_start(c->in[0], *(const int *)c->params);
    slabs s = {*c, .across = axis};
    s.alone.threads = 1;
    ptrdiff_t extent = c->threads;
    for (int i = 0; i < c->out.shape.rank; i++) {
        if (c->out.strides[i] <= c->out.strides[axis] || c->out.shape.at[i] <= extent) continue;
        s.across = i;
        extent = (ptrdiff_t)c->out.shape.at[i];
    }
    ptrdiff_t layer = shape_count(&c->out.shape) / extent;
    if (s.across == axis) {
        join_slab(c, axis, 0, 0);
    } else {
        s.thickness = larger(SLAB_ELEMENTS / layer, 1);
        iso_parallel_ranges(c->threads, extent, s.thickness, layer, join_slabs, &s);
    }
    return NULL;
}

const operation iso_concat_op = {"concat", sizeof(int), .rule = concat_rule, .compute = concatenate,
                                 .writes_slices = true};

iso_tensor *iso_concat(iso_tensors parts, int axis) {
    if (!parts.at || !parts.count)
        return iso_failed(iso_problem_new(ISO_INVALID_ARGUMENT, "concat: there are no parts"));
    return iso_operate(&iso_concat_op, &(int){from_start(parts.at[0], axis)}, parts);
}

/* The result is the first operand with some elements changed, in place where that is allowed. */
static void amend_operand(call *c) {
    c->out.shape = c->in[0]->shape;
    c->has_strides = true;
    iso_set_layout_like(&c->out, c->in[0]);
    c->may_overwrite = OPERAND(0);
}

static iso_problem *set_slice_rule(call *c) {
    const set_slice_params *p = c->params;
    int axis = 0;
    iso_problem *problem = find_axis(c, p->axis, &axis);
    if (!problem) problem = check_parts(c, axis);
    if (problem) return problem;
    int64_t count = c->in[1]->shape.at[axis];
    if (p->start < 0 || p->start > c->out.shape.at[axis] - count)
        return iso_refuse(c, ISO_INDEX_OUT_OF_BOUNDS,
                          "a count of %lld from %lld does not fit axis %d of shape %s",
                          (long long)count, (long long)p->start, axis,
                          iso_dims_text(c->out.shape).text);
    amend_operand(c);
    return NULL;
}

static iso_problem *set_slice(const call *c) {
    const set_slice_params *p = c->params;
    int axis = from_start(c->in[0], (int)p->axis);
    iso_tensor place = part_of(&c->out, axis, p->start, c->in[1]->shape.at[axis]);
    iso_copy_elements(c, &c->out, c->in[0]);
    iso_copy_elements(c, &place, c->in[1]);
    return NULL;
}

const operation iso_set_slice_op = {"set_slice", sizeof(set_slice_params), .rule = set_slice_rule,
                                    .compute = set_slice, .writes_slices = true};

iso_tensor *iso_set_slice(iso_tensor *target, int axis, int64_t start, iso_tensor *part) {
    set_slice_params p = {from_start(target, axis), start};
    return iso_operate(&iso_set_slice_op, &p, ISO_TENSORS(target, part));
}

static iso_problem *write_flat_rule(call *c) {
    const write_flat_params *p = c->params;
    if (p->index < 0 || p->index >= shape_count(&c->in[0]->shape))
        return iso_refuse(c, ISO_INDEX_OUT_OF_BOUNDS, "index %lld is out of bounds for shape %s",
                          (long long)p->index, iso_dims_text(c->in[0]->shape).text);
    c->out.dtype = c->in[0]->dtype;
    amend_operand(c);
    return NULL;
}

static iso_problem *write_flat(const call *c) {
    const write_flat_params *p = c->params;
    const iso_tensor *t = &c->out;
    iso_copy_elements(c, t, c->in[0]);
    ptrdiff_t offset = iso_offset_of(&t->shape, t->strides, t->shape.rank, (ptrdiff_t)p->index);
    if (t->dtype == ISO_I64)
        ((int64_t *)t->data)[offset] = p->as_i64;
    else
        ((float *)t->data)[offset] = p->as_f32;
    return NULL;
}

const operation iso_write_flat_op = {"write_flat", sizeof(write_flat_params),
                                     .rule = write_flat_rule, .compute = write_flat};

iso_tensor *iso_write_flat(iso_tensor *t, int64_t index, float value) {
    write_flat_params p = {index, truncated(value), value, 0};
    return iso_operate(&iso_write_flat_op, &p, ISO_TENSORS(t));
}

iso_tensor *iso_write_flat_i64(iso_tensor *t, int64_t index, int64_t value) {
    write_flat_params p = {index, value, (float)value, 0};
    return iso_operate(&iso_write_flat_op, &p, ISO_TENSORS(t));
}

static iso_problem *pad_axis(call *c, int axis, int64_t count) {
    if (count < 0)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "count %lld for axis %d is negative",
                          (long long)count, axis);
    if (count && c->operation == &iso_pad_edge_op && !c->in[0]->shape.at[axis])
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "axis %d of shape %s is empty, so has no edge",
                          axis, iso_dims_text(c->in[0]->shape).text);
    return extend(c, axis, count);
}

static iso_problem *pad_rule(call *c) {
    const pad_params *p = c->params;
    c->out.shape = c->in[0]->shape;
    c->out.dtype = c->in[0]->dtype;
    int rank = c->out.shape.rank;
    if (p->before.rank != rank || p->after.rank != rank)
        return iso_refuse(c, ISO_SHAPE_MISMATCH,
                          "%s and %s must each hold a count per axis of shape %s",
                          iso_dims_text(p->before).text, iso_dims_text(p->after).text,
                          iso_dims_text(c->out.shape).text);
    iso_problem *problem = NULL;
    for (int axis = 0; !problem && axis < rank; axis++) {
        problem = pad_axis(c, axis, p->before.at[axis]);
        if (!problem) problem = pad_axis(c, axis, p->after.at[axis]);
    }
    if (!problem) keep_channels_last(c);
    return problem;
}

/* Copies the operand into the middle, and grows what is filled by one axis at a time. */
static iso_problem *pad(const call *c) {
    const pad_params *p = c->params;
    float value = p->value;
    const iso_dims *shape = &c->in[0]->shape;
    iso_tensor filled[ISO_MAX_RANK + 1] = {c->out};
    for (int axis = 0; axis < shape->rank; axis++)
        filled[axis + 1] = part_of(&filled[axis], axis, p->before.at[axis], shape->at[axis]);
    iso_copy_elements(c, &filled[shape->rank], c->in[0]);

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t begin = p->before.at[axis], end = begin + shape->at[axis];
        for (int is_after = 0; is_after < 2; is_after++) {
            int64_t count = is_after ? p->after.at[axis] : begin;
            if (!count) continue;
            iso_tensor margin = part_of(&filled[axis], axis, is_after ? end : 0, count);
            iso_tensor source = c->operation == &iso_pad_op
                                    ? scalar_at(&value)
                                    : part_of(&filled[axis], axis, is_after ? end - 1 : begin, 1);
            iso_copy_elements(c, &margin, &source);
        }
    }
    return NULL;
}

const operation iso_pad_op = {"pad", sizeof(pad_params), .rule = pad_rule, .compute = pad,
                              .writes_slices = true};
const operation iso_pad_edge_op = {"pad_edge", sizeof(pad_params), .rule = pad_rule, .compute = pad,
                                   .writes_slices = true};

static iso_tensor *pad_with(const operation *op, iso_tensor *t, const iso_dims *before,
                            const iso_dims *after, float value) {
    pad_params p;
    memset(&p, 0, sizeof p);
    put_dims(&p.before, before);
    put_dims(&p.after, after);
    p.value = value;
    return iso_operate(op, &p, ISO_TENSORS(t));
}

iso_tensor *iso_pad(iso_tensor *t, iso_dims before, iso_dims after, float value) {
    return pad_with(&iso_pad_op, t, &before, &after, value);
}

iso_tensor *iso_pad_edge(iso_tensor *t, iso_dims before, iso_dims after) {
    return pad_with(&iso_pad_edge_op, t, &before, &after, 0);
}

static iso_problem *gather_rule(call *c) {
    const iso_dims *from = &c->in[0]->shape, *indices = &c->in[1]->shape;
    int axis = 0;
    iso_problem *problem = find_axis(c, *(const int *)c->params, &axis);
    if (problem) return problem;
    if (c->in[1]->dtype != ISO_I64)
        return iso_refuse(c, ISO_TYPE_MISMATCH, "the indices are f32 but must be i64");
    iso_dims *shape = &c->out.shape;
    shape->rank = from->rank - 1 + indices->rank;
    for (int i = 0; i < shape->rank && i < ISO_MAX_RANK; i++)
        shape->at[i] = i < axis                   ? from->at[i]
                       : i < axis + indices->rank ? indices->at[i - axis]
                                                  : from->at[i - indices->rank + 1];
    c->out.dtype = c->in[0]->dtype;
    c->needs_layout[0] = c->needs_layout[1] = ROW_MAJOR;
    return NULL;
}

/* An item is all that lies inside the axis at one index. */
typedef struct gathering {
    char *to;
    const char *from;
    const int64_t *indices;
    ptrdiff_t index_count, extent, item_bytes;
} gathering;

static void gather_items(void *job, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    gathering g = *(const gathering *)job;
    ptrdiff_t outer = begin / g.index_count, i = begin % g.index_count;
    for (ptrdiff_t item = begin; item < end; item++) {
        ptrdiff_t index = (ptrdiff_t)g.indices[i] + (g.indices[i] < 0 ? g.extent : 0);
        char *to = g.to + item * g.item_bytes;
        const char *from = g.from + (outer * g.extent + index) * g.item_bytes;
        if (g.item_bytes == sizeof(float))
            memcpy(to, from, sizeof(float));
        else
            memcpy(to, from, (size_t)g.item_bytes);
        if (++i < g.index_count) continue;
        i = 0;
        outer++;
    }
}

static iso_problem *gather(const call *c) {
    const iso_tensor *t = c->in[0];
    int axis = from_start(t, *(const int *)c->params);
    ptrdiff_t item = iso_extent_product(&t->shape, axis + 1, t->shape.rank);
    gathering g = {c->out.data,
                   t->data,
                   c->in[1]->data,
                   shape_count(&c->in[1]->shape),
                   (ptrdiff_t)t->shape.at[axis],
                   item * dtype_size(t->dtype)};
    for (ptrdiff_t i = 0; i < g.index_count; i++)
        if (g.indices[i] < -g.extent || g.indices[i] >= g.extent)
            return iso_refuse(c, ISO_INDEX_OUT_OF_BOUNDS,
                              "index %lld is out of bounds for axis %d of shape %s",
                              (long long)g.indices[i], axis, iso_dims_text(t->shape).text);
    iso_parallel_ranges(c->threads, shape_count(&c->out.shape) / item, 1, item + 8, gather_items,
                        &g);
    return NULL;
}

const operation iso_gather_op = {"gather", sizeof(int), .rule = gather_rule, .compute = gather};

iso_tensor *iso_gather(iso_tensor *t, iso_tensor *indices, int axis) {
    return iso_operate(&iso_gather_op, &(int){from_start(t, axis)}, ISO_TENSORS(t, indices));
}
