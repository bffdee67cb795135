/* Resize and Upsample: the library's own operations where they say the same, else a private record
 * for one axis after another. */
#include "formats/onnx/operators/scalar.h"
#include "formats/onnx/step.h"

#include <math.h>
#include <string.h>

typedef struct resampling {
    int64_t from, to; /* extents */
    double scale;
    double exact_to; /* before it was rounded down */
    float crop[2], cubic_coefficient, outside_value;
    int axis, mode, coordinates, rounding;
    int antialiases, excludes_outside;
} resampling;

static double source_of(const resampling *r, double x) {
    const double last = (double)r->from - 1, centred = (x + 0.5) / r->scale - 0.5;
    const double fraction = r->exact_to > 1 ? x / (r->exact_to - 1) : 0.5;
    switch (r->coordinates) {
    case SYMMETRIC: return centred + (double)r->from / 2 * (1 - (double)r->to / r->exact_to);
    case PYTORCH_HALF_PIXEL: return r->to > 1 ? centred : 0;
    case ALIGN_CORNERS: return r->exact_to > 1 ? x * last / (r->exact_to - 1) : 0;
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

static iso_problem *resample_rule(call *c) {
    const resampling *r = c->params;
    c->out.dtype = c->in[0]->dtype;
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
            for (ptrdiff_t i = 0; i < l.outer * l.inner; i++)
                ((float *)c->out.data)[(i / l.inner * r->to + l.to) * l.inner + i % l.inner] =
                    r->outside_value;
        } else if (r->mode == NEAREST) {
            add_tap(&l, nearest_to(r, x), 1, true);
        } else {
            interpolate(&l, x);
        }
    }
    return NULL;
}

static const operation resample_op = {"resample", sizeof(resampling), .rule = resample_rule,
                                      .compute = resample};

static void set_scale(step *s, resampling *r, double scale, bool rounds_to_nearest) {
    r->scale = scale;
    r->exact_to = scale * (double)r->from;
    if (scale > 0 && r->exact_to < 0x1p52)
        r->to = (int64_t)(rounds_to_nearest ? r->exact_to + 0.5 : (float)scale * (float)r->from);
    else
        iso_step_refuse(s, ISO_INVALID_ARGUMENT, "a scale is out of range");
}

static void fit_sizes(step *s, resampling *all, iso_dims axes, iso_dims sizes) {
    const int64_t policy = int_attribute(s, ASPECT, STRETCH);
    double common = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < axes.rank; i++) {
        resampling *r = &all[axes.at[i]];
        r->to = sizes.at[i];
        r->exact_to = (double)r->to;
        r->scale = r->from ? r->exact_to / (double)r->from : 1;
        common = policy == NOT_LARGER ? fmin(common, r->scale) : fmax(common, r->scale);
        if (r->to && !r->from) iso_step_refuse(s, ISO_SHAPE_MISMATCH, "an empty axis cannot grow");
    }
    for (int i = 0; i < axes.rank && policy != STRETCH; i++)
        set_scale(s, &all[axes.at[i]], common, true);
}

/* Fills in one resampling per axis of the input. */
static void read_resamplings(step *s, resampling *all) {
    const iso_dims shape = operand_shape(s, 0);
    const bool is_old = variant_of(s) || s->node->opset < 11;
    iso_dims axes = list_attribute(s, RESIZE_AXES);
    if (!axes.rank) axes = all_axes(shape.rank);
    const int coordinates = (int)int_attribute(s, COORDINATES, is_old ? ASYMMETRIC : HALF_PIXEL);
    const resampling unchanged = {
        .scale = 1,
        .crop = {0, 1},
        .cubic_coefficient = float_attribute(s, CUBIC_COEFFICIENT, -0.75F),
        .outside_value = float_attribute(s, EXTRAPOLATION, 0),
        .mode = (int)int_attribute(s, RESIZE_MODE, NEAREST),
        .coordinates = coordinates,
        .rounding = (int)int_attribute(s, NEAREST_MODE, is_old ? ROUND_DOWN : PREFER_FLOOR),
        .antialiases = has_flag(s, ANTIALIAS),
        .excludes_outside = has_flag(s, EXCLUDE_OUTSIDE)};
    for (int i = 0; i < shape.rank; i++) {
        all[i] = unchanged;
        all[i].axis = i;
        all[i].from = all[i].to = shape.at[i];
        all[i].exact_to = (double)shape.at[i];
    }

    float scales[ISO_MAX_RANK], crop[2 * ISO_MAX_RANK];
    const int scale_count = iso_step_reals(s, is_old ? 1 : 2, scales, COUNT_OF(scales));
    const iso_dims sizes = iso_step_dims(s, 3);
    if (scale_count + sizes.rank != axes.rank || (scale_count && sizes.rank))
        iso_step_refuse(s, ISO_SHAPE_MISMATCH, "it needs either a scale or a size per axis");
    if (coordinates == TF_CROP && iso_step_reals(s, 1, crop, COUNT_OF(crop)) != 2 * axes.rank)
        iso_step_refuse(s, ISO_SHAPE_MISMATCH, "its roi needs a start and an end per axis");
    if (!iso_step_resolve_axes(s, &axes, shape.rank)) return;

    if (sizes.rank) fit_sizes(s, all, axes, sizes);
    for (int i = 0; i < axes.rank; i++) {
        resampling *r = &all[axes.at[i]];
        if (scale_count) set_scale(s, r, scales[i], false);
        /* At opset 10 shrinking rounds up. */
        if (is_old && r->scale < 1) r->rounding = ROUND_UP;
        for (int end = 0; end < 2 && coordinates == TF_CROP; end++)
            r->crop[end] = crop[end * axes.rank + i];
    }
}

static bool changes_nothing(const resampling *r) {
    const bool halves_go_down = r->rounding == PREFER_FLOOR || r->rounding == ROUND_DOWN;
    return r->scale == 1 && r->to == r->from && r->crop[0] == 0 && r->crop[1] == 1 &&
           (r->coordinates != TF_NEAREST || (r->mode == NEAREST && halves_go_down));
}

static bool is_centred(const resampling *r) {
    return r->coordinates == HALF_PIXEL || r->coordinates == SYMMETRIC ||
           (r->coordinates == PYTORCH_HALF_PIXEL && r->to > 1);
}

/* Whether iso_resize, in the same mode, resamples an axis as `r` does. */
static bool suits_resize(const resampling *r) {
    if (r->exact_to != (double)r->to || !r->to) return false;
    if (r->mode == LINEAR) return is_centred(r) && !(r->antialiases && r->scale < 1);
    const bool rounds_to_nearest = r->rounding == PREFER_FLOOR || r->rounding == PREFER_CEIL;
    return r->mode == NEAREST && ((r->coordinates == ASYMMETRIC && r->rounding == ROUND_DOWN) ||
                                  (is_centred(r) && rounds_to_nearest && r->to % r->from == 0));
}

static iso_tensor *resize(step *s) {
    resampling all[ISO_MAX_RANK];
    read_resamplings(s, all);
    int rank = operand_shape(s, 0).rank;
    if (rank && !is_float_type(operand_type(s, 0)) &&
        (all[0].mode != NEAREST || all[0].coordinates == TF_CROP))
        iso_step_refuse(s, ISO_UNSUPPORTED, "unsupported interpolation of integers");
    if (s->problem) return NULL;

    iso_tensor *t = operand(s, 0);
    if (rank >= 2 && suits_resize(&all[rank - 2]) && suits_resize(&all[rank - 1])) {
        rank -= 2;
        const resampling *down = &all[rank], *across = down + 1;
        /* PyTorch rounds positions in one way when it is given sizes, as iso_resize does. */
        const bool is_whole = down->scale == across->scale && down->to % down->from == 0 &&
                              !(down->coordinates == ASYMMETRIC && iso_count(iso_step_peek(s, 3)));
        t = down->mode == NEAREST && is_whole && down->scale <= INT32_MAX
                ? iso_upsample_nearest(t, (int)down->scale)
                : iso_resize(t, down->to, across->to,
                             down->mode == LINEAR ? ISO_BILINEAR : ISO_NEAREST);
    }
    for (int axis = rank - 1; axis >= 0; axis--)
        if (!changes_nothing(&all[axis])) t = iso_operate(&resample_op, &all[axis], ISO_TENSORS(t));
    return t;
}

const onnx_operator iso_onnx_resizing[] = {
    {"Resize", "Trri>T", resize,
     .attributes = {ANTIALIAS, ASPECT, COORDINATES, CUBIC_COEFFICIENT, EXCLUDE_OUTSIDE,
                    EXTRAPOLATION, NEAREST_MODE, RESIZE_AXES, RESIZE_MODE}},
    {"Upsample", "TR>T", resize, .attributes = {RESIZE_MODE, SCALES}, .variant = true},
    {0},
};
