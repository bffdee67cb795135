#include "ops/vision/image_rows.h"

#include "runtime/parallel.h"

static ptrdiff_t adjacent_channels(const iso_tensor *t) {
    int axis = t->shape.rank - 3;
    return axis >= 0 && iso_has_layout(t, CHANNELS_LAST) ? (ptrdiff_t)t->shape.at[axis] : 1;
}

iso_problem *iso_check_image(const call *c) {
    if (c->in[0]->shape.rank >= 2) return NULL;
    return iso_refuse(c, ISO_SHAPE_MISMATCH, "shape %s has no height and width",
                      iso_dims_text(c->in[0]->shape).text);
}

ptrdiff_t iso_resize_result(call *c, int64_t height, int64_t width) {
    iso_dims *shape = &c->out.shape;
    *shape = c->in[0]->shape;
    shape->at[shape->rank - 2] = height;
    shape->at[shape->rank - 1] = width;
    ptrdiff_t channels = adjacent_channels(c->in[0]);
    c->has_strides = channels > 1;
    if (c->has_strides)
        iso_set_layout(&c->out, CHANNELS_LAST);
    else
        c->needs_layout[0] = ROW_MAJOR;
    return channels;
}

typedef struct row_job {
    const call *call;
    void (*make)(const call *, const image_row *);
    ptrdiff_t channels;
} row_job;

static void make_rows(void *job, ptrdiff_t begin, ptrdiff_t end, int worker) {
    const row_job *j = job;
    const call *c = j->call;
    const iso_tensor *from = c->in[0], *to = &c->out;
    int down = to->shape.rank - 2, outer_rank = j->channels > 1 ? down - 1 : down;
    ptrdiff_t height = (ptrdiff_t)to->shape.at[down];
    image_row row = {.channels = j->channels,
                     .from_row = from->strides[down],
                     .from_pixel = from->strides[down + 1],
                     .to_row = to->strides[down],
                     .to_pixel = to->strides[down + 1],
                     .scratch = c->worker_scratch ? scratch_of(c, worker) : NULL};
    for (ptrdiff_t image = begin / height; begin < end; image++) {
        ptrdiff_t first = iso_offset_of(&to->shape, to->strides, outer_rank, image);
        row.image = element_at(from, iso_offset_of(&to->shape, from->strides, outer_rank, image));
        row.follows = false;
        for (row.y = begin % height; row.y < height && begin < end; row.y++, begin++) {
            row.to = element_at(to, first + row.y * row.to_row);
            j->make(c, &row);
            row.follows = true;
        }
    }
}

void iso_make_rows(const call *c, ptrdiff_t cost, void (*make)(const call *, const image_row *)) {
    row_job job = {c, make, adjacent_channels(c->in[0])};
    ptrdiff_t per_row = (ptrdiff_t)side_of(&c->out, 1) * job.channels;
    iso_parallel_ranges(c->threads, shape_count(&c->out.shape) / per_row, 1,
                        saturating_mul(per_row, cost), make_rows, &job);
}
