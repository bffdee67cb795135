#include "ops/vision/sample.h"

#include "kernel_set.h"
#include "kernels/element.h"
#include "runtime/parallel.h"

#include <math.h>
#include <string.h>

/* Fewer than this do not repay a call of the kernel, which rounds in the same way. */
enum { FEW_CHANNELS = 8 };

/* The pixels along one axis that a point reads. Those that count as zero are left out. */
typedef struct taps {
    int count;
    ptrdiff_t offsets[4];
    float weights[4];
} taps;

/* The channels of one point of the result, while pixels are merged into them. */
typedef struct merging {
    const element_kernels *kernels;
    float *to;
    ptrdiff_t channels;
    bool keeps_largest;
} merging;

/* Merges the pixel of each combination of taps. NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void merge(const merging *m, const float *from, float weight, const taps *axes, int rank) {
    if (rank) {
        for (int i = 0; i < axes->count; i++)
            merge(m, from + axes->offsets[i], weight * axes->weights[i], axes + 1, rank - 1);
    } else if (m->keeps_largest) {
        for (ptrdiff_t i = 0; i < m->channels; i++) {
            const float term = from[i] * weight;
            if (term > m->to[i] || isnan(term)) m->to[i] = term;
        }
    } else if (m->channels < FEW_CHANNELS) {
        for (ptrdiff_t i = 0; i < m->channels; i++) m->to[i] += from[i] * weight;
    } else {
        m->kernels->blend(m->to, m->to, 1, from, weight, m->channels);
    }
}

static merging begin_point(const call *c, ptrdiff_t point) {
    const ptrdiff_t channels = (ptrdiff_t)c->out.shape.at[c->out.shape.rank - 1];
    float *to = (float *)c->out.data + point * channels;
    memset(to, 0, (size_t)channels * sizeof *to);
    return (merging){c->kernels->element, to, channels, false};
}

/* Keys's cubic, with a = -0.75. */
static float cubic_weight(float distance) {
    return distance <= 1 ? (1.25F * distance - 2.25F) * distance * distance + 1
                         : ((-0.75F * distance + 3.75F) * distance - 6) * distance + 3;
}

/* The pixel that stands for one outside the image, or -1. */
static int64_t pixel_for(int64_t at, int64_t extent, sample_params p) {
    if (p.border == BORDER_ZEROS || !extent) return -1;
    if (p.border == BORDER_REPEATED || extent == 1) return at < 0 ? 0 : extent - 1;
    const int64_t repeats_edge = p.units != CORNER_TO_CORNER;
    const int64_t period = 2 * (extent - 1 + repeats_edge);
    at = (at % period + period) % period;
    return at < extent ? at : period - repeats_edge - at;
}

static void find_taps(taps *t, const iso_tensor *images, int axis, float x, sample_params p) {
    const int64_t extent = images->shape.at[axis];
    if (p.units == EDGE_TO_EDGE) x = ((x + 1) * (float)extent - 1) / 2;
    if (p.units == CORNER_TO_CORNER) x = (x + 1) / 2 * (float)(extent - 1);
    /* This keeps a far point, or a NaN, outside the image and within an integer's range. */
    x = x < 0x1p60F ? x > -0x1p60F ? x : -0x1p60F : 0x1p60F;
    const float whole = p.filter == SAMPLE_NEAREST ? rintf(x) : floorf(x);
    const int first = -(p.filter == SAMPLE_CUBIC),
              last = p.filter == SAMPLE_NEAREST ? 0 : 1 - first;
    t->count = 0;
    for (int i = first; i <= last; i++) {
        int64_t at = (int64_t)whole + i;
        if (at < 0 || at >= extent) at = pixel_for(at, extent, p);
        if (at < 0) continue;
        const float distance = fabsf(x - whole - (float)i);
        t->offsets[t->count] = (ptrdiff_t)at * images->strides[axis];
        t->weights[t->count++] = first ? cubic_weight(distance) : last ? 1 - distance : 1;
    }
}

static void sample_points(void *job, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = job;
    const iso_tensor *images = c->in[0];
    const int rank = images->shape.rank - 2;
    const ptrdiff_t per_image = iso_extent_product(&c->out.shape, 1, c->out.shape.rank - 1);
    for (ptrdiff_t point = begin; point < end; point++) {
        taps axes[MAX_SAMPLED_AXES];
        const float *coordinates = (const float *)c->in[1]->data + point * rank;
        for (int i = 0; i < rank; i++)
            find_taps(&axes[i], images, 1 + i, coordinates[rank - 1 - i],
                      *(const sample_params *)c->params);
        const merging m = begin_point(c, point);
        merge(&m, element_at(images, point / per_image * images->strides[0]), 1, axes, rank);
    }
}

static iso_problem *for_each_point(const call *c, range_task *task) {
    const ptrdiff_t channels = (ptrdiff_t)iso_dim(&c->out, -1);
    iso_parallel_ranges(c->threads, shape_count(&c->out.shape) / channels, 1, channels + 64, task,
                        (void *)c);
    return NULL;
}

/* Both records read images, and floats that say where. */
static iso_problem *take_images(call *c, bool do_shapes_suit) {
    if (!do_shapes_suit)
        return iso_refuse(c, ISO_SHAPE_MISMATCH,
                          "coordinates %s do not suit images of %s, with the channels last",
                          iso_dims_text(c->in[1]->shape).text, iso_dims_text(c->in[0]->shape).text);
    c->out.shape.at[c->out.shape.rank - 1] = iso_dim(c->in[0], -1);
    c->needs_f32 = OPERAND(0) | OPERAND(1);
    for (int i = 0; i < c->count; i++) c->needs_layout[i] = ROW_MAJOR;
    return NULL;
}

static iso_problem *sample_rule(call *c) {
    const iso_tensor *images = c->in[0], *points = c->in[1];
    const int rank = images->shape.rank - 2;
    c->out.shape = points->shape;
    return take_images(c, rank >= 1 && rank <= MAX_SAMPLED_AXES && points->shape.rank >= 2 &&
                              iso_dim(points, -1) == rank &&
                              points->shape.at[0] == images->shape.at[0]);
}

static iso_problem *sample(const call *c) { return for_each_point(c, sample_points); }

const operation iso_sample_op = {"sample", sizeof(sample_params), .rule = sample_rule,
                                 .compute = sample};

/* One axis of a region. */
typedef struct side {
    float start, bin_size, samples;
} side;

static side side_of(const call *c, ptrdiff_t region, int axis) {
    const region_params *p = c->params;
    const float *corner = (const float *)c->in[1]->data + 4 * region + 1 - axis;
    const bool takes_pixels = p->summary == LARGEST_PIXEL;
    const float shift = p->is_half_pixel ? 0.5F : 0;
    const float start = takes_pixels ? roundf(corner[0]) : corner[0] - shift;
    float size = takes_pixels ? roundf(corner[2]) - start + 1 : corner[2] - shift - start;
    if (!p->is_half_pixel && size < 1) size = 1;
    size /= (float)p->bins[axis];
    return (side){start, size, p->samples ? (float)p->samples : ceilf(size)};
}

/* A sample within a pixel of the image repeats its edge. One that is further out counts as zero. */
static void find_sample(taps *t, const iso_tensor *images, int axis, side s, float bin, int index) {
    const float x = s.start + bin * s.bin_size + ((float)index + 0.5F) * s.bin_size / s.samples;
    const float last = (float)(images->shape.at[axis] - 1);
    find_taps(t, images, axis,
              x < 0      ? 0
              : x > last ? last
                         : x,
              (sample_params){SAMPLE_LINEAR, BORDER_REPEATED, IN_PIXELS});
    if (x < -1 || x > last + 1) t->count = 0;
}

/* False if the bin has no samples. */
static bool merge_samples(const merging *m, const iso_tensor *images, const float *image,
                          const side sides[2], const float bin[2]) {
    if (sides[0].samples < 1 || sides[1].samples < 1) return false;
    const float weight = m->keeps_largest ? 1 : 1 / (sides[0].samples * sides[1].samples);
    bool meets_outside = false;
    taps axes[2];
    for (int y = 0; y < (int)sides[0].samples; y++) {
        find_sample(&axes[0], images, 1, sides[0], bin[0], y);
        meets_outside |= !axes[0].count;
        for (int x = 0; axes[0].count && x < (int)sides[1].samples; x++) {
            find_sample(&axes[1], images, 2, sides[1], bin[1], x);
            meets_outside |= !axes[1].count;
            merge(m, image, weight, axes, 2);
        }
    }
    for (ptrdiff_t i = 0; meets_outside && m->keeps_largest && i < m->channels; i++)
        if (m->to[i] < 0) m->to[i] = 0;
    return true;
}

/* False if the bin has no pixels. */
static bool merge_pixels(const merging *m, const iso_tensor *images, const float *image,
                         const side sides[2], const float bin[2]) {
    ptrdiff_t first[2], end[2];
    for (int i = 0; i < 2; i++) {
        const side s = sides[i];
        const int64_t extent = images->shape.at[1 + i];
        first[i] =
            (ptrdiff_t)clamp_integer(truncated(s.start + floorf(bin[i] * s.bin_size)), 0, extent);
        end[i] = (ptrdiff_t)clamp_integer(truncated(s.start + ceilf((bin[i] + 1) * s.bin_size)), 0,
                                          extent);
    }
    for (ptrdiff_t y = first[0]; y < end[0]; y++)
        for (ptrdiff_t x = first[1]; x < end[1]; x++)
            merge(m, image + y * images->strides[1] + x * images->strides[2], 1, NULL, 0);
    return first[0] < end[0] && first[1] < end[1];
}

static void summarise_bins(void *job, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = job;
    const region_params *p = c->params;
    const iso_tensor *images = c->in[0];
    const ptrdiff_t rows = (ptrdiff_t)p->bins[0], columns = (ptrdiff_t)p->bins[1];
    for (ptrdiff_t point = begin; point < end; point++) {
        const ptrdiff_t row = point / columns, region = row / rows;
        const side sides[2] = {side_of(c, region, 0), side_of(c, region, 1)};
        const float bin[2] = {(float)(row % rows), (float)(point % columns)};
        const ptrdiff_t item = (ptrdiff_t)((const int64_t *)c->in[2]->data)[region];
        const float *image = element_at(images, item * images->strides[0]);
        merging m = begin_point(c, point);
        m.keeps_largest = p->summary != MEAN_OF_SAMPLES;
        for (ptrdiff_t i = 0; m.keeps_largest && i < m.channels; i++) m.to[i] = -INFINITY;
        if (!(p->summary == LARGEST_PIXEL ? merge_pixels : merge_samples)(&m, images, image, sides,
                                                                          bin))
            begin_point(c, point);
    }
}

static iso_problem *regions_rule(call *c) {
    const region_params *p = c->params;
    const iso_dims *boxes = &c->in[1]->shape;
    if (p->bins[0] < 1 || p->bins[1] < 1 || p->samples < 0 || p->samples > MAX_BIN_SAMPLES)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "it needs bins, and at most %d samples a side",
                          MAX_BIN_SAMPLES);
    c->out.shape = (iso_dims){4, {boxes->at[0], p->bins[0], p->bins[1]}};
    return take_images(c, c->in[0]->shape.rank == 4 && boxes->rank == 2 && boxes->at[1] == 4 &&
                              shape_count(&c->in[2]->shape) == boxes->at[0]);
}

static iso_problem *summarise_regions(const call *c) {
    const bool takes_pixels = ((const region_params *)c->params)->summary == LARGEST_PIXEL;
    for (ptrdiff_t region = 0; region < c->out.shape.at[0]; region++) {
        const int64_t item = ((const int64_t *)c->in[2]->data)[region];
        if (item < 0 || item >= c->in[0]->shape.at[0])
            return iso_refuse(c, ISO_INDEX_OUT_OF_BOUNDS, "box %td is in image %lld of %lld",
                              region, (long long)item, (long long)c->in[0]->shape.at[0]);
        for (int axis = 0; axis < 2; axis++) {
            const side s = side_of(c, region, axis);
            if (!isfinite(s.start + s.bin_size) || (!takes_pixels && s.samples > MAX_BIN_SAMPLES))
                return iso_refuse(c, ISO_LIMIT_EXCEEDED,
                                  "box %td is not finite, or needs more than %d samples a side",
                                  region, MAX_BIN_SAMPLES);
        }
    }
    return for_each_point(c, summarise_bins);
}

const operation iso_regions_op = {"regions", sizeof(region_params), .rule = regions_rule,
                                  .compute = summarise_regions};
