#include "ops/vision/resample.h"

#include <math.h>
#include <string.h>

static double source_of(const resampling *r, double x) {
    const double last = (double)r->from - 1, centred = (x + 0.5) / r->scale - 0.5;
    const double fraction = r->exact_to > 1 ? x / (r->exact_to - 1) : 0.5;
    switch (r->coordinates) {
    case SYMMETRIC: return centred + (double)r->from / 2 * (1 - (double)r->to / r->exact_to);
    case PYTORCH_HALF_PIXEL: return r->to > 1 ? centred : 0;
    case ALIGN_CORNERS: return r->to > 1 ? x * last / (double)(r->to - 1) : 0;
    case ASYMMETRIC: return x / r->scale;
    case TF_NEAREST: return (x + 0.5) / r->scale;
    case TF_CROP: return (r->crop[0] + fraction * ((double)r->crop[1] - r->crop[0])) * last;
    default: return centred;
    }
}

static double nearest_to(const resampling *r, double x) {
    /* A position that is whole or a half must not fall short of that by a rounding error. */
    x = (float)x;
    switch (r->rounding) {
    case PREFER_FLOOR: return ceil(x - 0.5);
    case PREFER_CEIL: return floor(x + 0.5);
    case ROUND_DOWN: return floor(x);
    default: return ceil(x);
    }
}

static double filter(const resampling *r, double d) {
    const double a = r->cubic_coefficient;
    if (r->mode == LINEAR) return d < 1 ? 1 - d : 0;
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

/* Output position `to` of every line along the axis. */
typedef struct lines {
    const call *c;
    ptrdiff_t outer, inner, to;
} lines;

/* Adds weight * input[from] to them; or sets them to it, for the first tap. */
static void add_tap(const lines *l, double from, float weight, bool is_first) {
    const resampling *r = l->c->params;
    const ptrdiff_t source = (ptrdiff_t)fmin(fmax(from, 0), (double)r->from - 1);
    const ptrdiff_t bytes = dtype_size(l->c->out.dtype);
    for (ptrdiff_t line = 0; line < l->outer; line++) {
        void *in = (char *)l->c->in[0]->data + (line * r->from + source) * l->inner * bytes;
        void *out = (char *)l->c->out.data + (line * r->to + l->to) * l->inner * bytes;
        if (r->mode == NEAREST) {
            memcpy(out, in, (size_t)(l->inner * bytes));
            continue;
        }
        for (ptrdiff_t i = 0; i < l->inner; i++)
            ((float *)out)[i] = (is_first ? -0.0F : ((float *)out)[i]) + weight * ((float *)in)[i];
    }
}

static void interpolate(const lines *l, double x) {
    const resampling *r = l->c->params;
    const double last = (double)r->from - 1;
    const double narrowing = r->antialiases && r->scale < 1 ? r->scale : 1;
    const double radius = (r->mode == CUBIC ? 2 : 1) / narrowing;
    int64_t begin = (int64_t)ceil(x - radius), end = (int64_t)floor(x + radius) + 1;
    if (r->excludes_outside) {
        begin = clamp_integer(begin, 0, (int64_t)last);
        end = clamp_integer(end, begin + 1, r->from);
    }
    double total = 0;
    for (int64_t i = begin; i < end; i++) total += filter(r, fabs((double)i - x) * narrowing);
    bool is_first = true;
    for (int64_t i = begin; i < end; i++) {
        const double weight = filter(r, fabs((double)i - x) * narrowing);
        if (weight == 0) continue;
        add_tap(l, (double)i, (float)(weight / total), is_first);
        is_first = false;
    }
    if (is_first) add_tap(l, x, 1, true);
}

static void fill_outside(const lines *l) {
    const resampling *r = l->c->params;
    float value = r->outside_value;
    for (ptrdiff_t line = 0; line < l->outer; line++) {
        void *out = element_at(&l->c->out, (ptrdiff_t)(line * r->to + l->to) * l->inner);
        iso_convert((element_row){l->c->out.dtype, out, 1}, (element_row){ISO_F32, &value, 0},
                    l->inner);
    }
}

static iso_problem *resample_rule(call *c) {
    const resampling *r = c->params;
    if (r->mode == NEAREST)
        c->out.dtype = c->in[0]->dtype;
    else
        c->needs_f32 = OPERAND(0);
    c->out.shape = c->in[0]->shape;
    c->out.shape.at[r->axis] = r->to;
    c->needs_layout[0] = ROW_MAJOR;
    return NULL;
}

static iso_problem *resample(const call *c) {
    const resampling *r = c->params;
    const iso_dims *shape = &c->out.shape;
    lines l = {c, iso_extent_product(shape, 0, r->axis),
               iso_extent_product(shape, r->axis + 1, shape->rank), 0};
    for (; l.to < r->to; l.to++) {
        const double x = source_of(r, (double)l.to);
        if (r->coordinates == TF_CROP && !(x >= 0 && x <= (double)r->from - 1)) {
            fill_outside(&l);
        } else if (r->mode == NEAREST) {
            add_tap(&l, nearest_to(r, x), 1, true);
        } else {
            interpolate(&l, x);
        }
    }
    return NULL;
}

const operation iso_resample_op = {"resample", sizeof(resampling), .rule = resample_rule,
                                   .compute = resample, .keeps_f64 = OPERAND(0)};
