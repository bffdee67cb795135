/* The gradient of a convolution's weights, on the matrix kernel. For each tap it is a product of
 * the input's channels and g's, whose chain runs along the pixels.
 *
 * The pixels are cut into bands, and the bands into a few parts; the shapes alone decide both. A
 * band is one chain, a part adds its bands in order, and the parts are added in order. */
#include "train/ops/records.h"

#include "kernels/move.h"
#include "ops/product/division.h"
#include "ops/product/product.h"
#include "runtime/parallel.h"

#include <string.h>

enum {
    BAND_PIXELS = 256,  /* a panel of g then stays in L1 */
    BANDS_PER_PART = 4, /* or more, to repay clearing and joining its sums */
    MOST_PARTS = 16,
    ALL_PARTS_FLOATS = 1 << 20,
    FEWEST_TASKS = 4,
    ALIASING_FLOATS = 64 /* rows that are a multiple of this apart share few of L1's sets */
};
enum { ITEMS, DOWN, ACROSS, AXES };

typedef struct gradient_params {
    conv_params conv;
    int weights[4];
} gradient_params;

typedef struct gradient_job {
    const call *call;
    const conv_params *conv;
    ptrdiff_t channels, outputs; /* per group */
    ptrdiff_t kernel[2], taps;
    ptrdiff_t extents[AXES], band[AXES], cuts[AXES]; /* of g's pixels */
    ptrdiff_t bands, parts, part_floats;
    ptrdiff_t sheet_width, sheets; /* a task has some outputs of one group, for one part */
    /* A band's input is copied as [item][line][phase][channel][place]. A phase is every stride-th
     * pixel of a line, so the pixels under one tap lie side by side. */
    ptrdiff_t lines, phases, places, line_floats, staged_floats;
} gradient_job;

static ptrdiff_t window_of(const gradient_job *job, int side) {
    return saturating_mul(job->kernel[side] - 1, job->conv->dilation[side]);
}

static gradient_job plan(const call *c) {
    const gradient_params *p = c->params;
    const int64_t *g = c->in[0]->shape.at;
    gradient_job job = {c,
                        &p->conv,
                        p->weights[1],
                        p->weights[0] / p->conv.groups,
                        {p->weights[2], p->weights[3]},
                        (ptrdiff_t)p->weights[2] * p->weights[3],
                        {(ptrdiff_t)g[0], (ptrdiff_t)g[2], (ptrdiff_t)g[3]},
                        .bands = 1};
    ptrdiff_t room = BAND_PIXELS;
    for (int axis = ACROSS; axis >= ITEMS; axis--) {
        job.cuts[axis] = divide_up(job.extents[axis], room);
        job.band[axis] = divide_up(job.extents[axis], job.cuts[axis]);
        job.bands *= job.cuts[axis];
        room /= job.band[axis];
    }
    job.part_floats = shape_count(&c->out.shape);
    job.parts =
        smaller(divide_up(job.bands, BANDS_PER_PART),
                (ptrdiff_t)clamp_integer(ALL_PARTS_FLOATS / job.part_floats, 1, MOST_PARTS));
    const ptrdiff_t wanted = divide_up(FEWEST_TASKS, job.parts * p->conv.groups);
    job.sheet_width = round_up(divide_up(job.outputs, wanted), SHEET_WIDTH);
    job.sheets = divide_up(job.outputs, job.sheet_width);

    job.lines = saturating_add((job.band[DOWN] - 1) * p->conv.stride[0] + 1, window_of(&job, 0));
    job.phases = smaller(p->conv.stride[1], saturating_add(window_of(&job, 1), 1));
    job.places = saturating_add(job.band[ACROSS], window_of(&job, 1) / p->conv.stride[1]);
    if (job.places % ALIASING_FLOATS == 0) job.places += ALIASING_FLOATS / 4;
    job.line_floats = saturating_mul(saturating_mul(job.phases, job.channels), job.places);
    job.staged_floats = saturating_mul(saturating_mul(job.band[ITEMS], job.lines), job.line_floats);
    return job;
}

static ptrdiff_t panel_floats(const gradient_job *job) {
    return saturating_mul(BAND_PIXELS, job->sheet_width);
}

static iso_problem *gradient_rule(call *c) {
    const int *weights = ((const gradient_params *)c->params)->weights;
    c->out.shape = ISO_DIMS(weights[0], weights[1], weights[2], weights[3]);
    c->needs_f32 = OPERAND(0) | OPERAND(1);
    c->needs_layout[0] = CHANNELS_LAST;
    const gradient_job job = plan(c);
    c->shared_scratch_bytes = float_bytes(saturating_mul(job.parts, job.part_floats));
    c->worker_scratch_bytes = float_bytes(saturating_add(panel_floats(&job), job.staged_floats));
    c->flops = 2.0 * (double)job.part_floats * (double)shape_count(&c->in[0]->shape) / weights[0];
    return NULL;
}

typedef struct band {
    ptrdiff_t first[AXES], count[AXES];
} band;

static band band_number(const gradient_job *job, ptrdiff_t index) {
    band b;
    for (int axis = ACROSS; axis >= ITEMS; index /= job->cuts[axis--]) {
        b.first[axis] = part_start(job->extents[axis], job->cuts[axis], index % job->cuts[axis]);
        b.count[axis] =
            part_start(job->extents[axis], job->cuts[axis], index % job->cuts[axis] + 1) -
            b.first[axis];
    }
    return b;
}

/* The first place of a phase, which starts at column `left`, that is at a column or after it. */
static ptrdiff_t place_from(const gradient_job *job, int64_t left, int64_t column) {
    const int stride = job->conv->stride[1];
    return (ptrdiff_t)clamp_integer((column - left + stride - 1) / stride, 0, job->places);
}

static void stage(const gradient_job *job, float *to, const band *b, ptrdiff_t group) {
    const iso_tensor *x = job->call->in[1];
    const conv_params *p = job->conv;
    if (p->padding[0] || p->padding[1] || p->padding[2] || p->padding[3])
        memset(to, 0, (size_t)float_bytes(b->count[ITEMS] * job->lines * job->line_floats));
    for (ptrdiff_t phase = 0; phase < job->phases; phase++) {
        const int64_t left = (int64_t)b->first[ACROSS] * p->stride[1] - p->padding[1] + phase;
        const ptrdiff_t first = place_from(job, left, 0);
        const ptrdiff_t count = place_from(job, left, x->shape.at[3]) - first;
        for (ptrdiff_t line = 0; count && line < b->count[ITEMS] * job->lines; line++) {
            const int64_t y =
                (int64_t)b->first[DOWN] * p->stride[0] - p->padding[0] + line % job->lines;
            if (y < 0 || y >= x->shape.at[2]) continue;
            const float *from = (const float *)x->data +
                                (b->first[ITEMS] + line / job->lines) * x->strides[0] +
                                group * job->channels * x->strides[1] + y * x->strides[2] +
                                (left + (int64_t)first * p->stride[1]) * x->strides[3];
            job->call->kernels->move->copy_block(
                to + line * job->line_floats + phase * job->channels * job->places + first,
                job->places, from, x->strides[1], count > 1 ? x->strides[3] * p->stride[1] : 1,
                job->channels, count);
        }
    }
}

/* Adds a band to `sums`, which is [tap][channel][output] for one group. */
static void add_band(const gradient_job *job, const band *b, float *sums, ptrdiff_t group,
                     ptrdiff_t column, float *scratch) {
    const kernel_set *k = job->call->kernels;
    const conv_params *p = job->conv;
    float *staged = scratch + panel_floats(job);
    stage(job, staged, b, group);
    ptrdiff_t offsets[BAND_PIXELS], lines = 0;
    for (ptrdiff_t item = 0; item < b->count[ITEMS]; item++)
        for (ptrdiff_t y = 0; y < b->count[DOWN]; y++)
            offsets[lines++] = (item * job->lines + y * p->stride[0]) * job->line_floats;

    /* A band's pixels are consecutive in g, since a band only cuts an axis if it has an extent of 1
     * along all outer axes. */
    const ptrdiff_t spacing = iso_pixel_stride(job->call->in[0]), depth = lines * b->count[ACROSS];
    const ptrdiff_t pixel =
        (b->first[ITEMS] * job->extents[DOWN] + b->first[DOWN]) * job->extents[ACROSS] +
        b->first[ACROSS];
    const right_matrix g = {floats_of(job->call, 0) + pixel * spacing + group * job->outputs,
                            .row_stride = spacing, .column_stride = 1};
    const ptrdiff_t columns = smaller(job->sheet_width, job->outputs - column);
    iso_pack_panels(k, scratch, g, depth, column, columns);

    for (ptrdiff_t tap = 0; tap < job->taps; tap++) {
        const ptrdiff_t down = tap / job->kernel[1] * p->dilation[0];
        const ptrdiff_t across = tap % job->kernel[1] * p->dilation[1];
        const float *under = staged + down * job->line_floats +
                             across % p->stride[1] * job->channels * job->places +
                             across / p->stride[1];
        float *out = sums + tap * job->channels * job->outputs + column;
        const product part = {
            {under, job->channels, job->places, job->channels, 0, offsets, lines, b->count[ACROSS]},
            {scratch, .is_packed = true},
            .end_column = columns,
            .out = out,
            .out_stride = job->outputs,
            .finish = {.residual = out, .residual_stride = job->outputs}};
        iso_multiply(k, &part, NULL);
    }
}

static void sum_part(void *context, ptrdiff_t task, int worker) {
    const gradient_job *job = context;
    const ptrdiff_t groups = job->conv->groups, column = task % job->sheets * job->sheet_width;
    const ptrdiff_t group = task / job->sheets % groups, part = task / job->sheets / groups;
    float *sums =
        (float *)job->call->shared_scratch + (part * groups + group) * (job->part_floats / groups);
    for (ptrdiff_t row = 0; row < job->taps * job->channels; row++)
        memset(sums + row * job->outputs + column, 0,
               (size_t)float_bytes(smaller(job->sheet_width, job->outputs - column)));
    for (ptrdiff_t index = part_start(job->bands, job->parts, part);
         index < part_start(job->bands, job->parts, part + 1); index++) {
        const band b = band_number(job, index);
        add_band(job, &b, sums, group, column, scratch_of(job->call, worker));
    }
}

/* Each item is one channel of one group. */
static void join_parts(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const gradient_job *job = context;
    const ptrdiff_t outputs = job->outputs, per_output = job->channels * job->taps;
    for (ptrdiff_t item = begin; item < end; item++)
        for (ptrdiff_t tap = 0; tap < job->taps; tap++) {
            const ptrdiff_t start = item / job->channels * outputs * per_output;
            const ptrdiff_t channel = item % job->channels;
            float *sums = (float *)job->call->shared_scratch + start +
                          (tap * job->channels + channel) * outputs;
            for (ptrdiff_t part = 1; part < job->parts; part++)
                for (ptrdiff_t i = 0; i < outputs; i++)
                    sums[i] += sums[part * job->part_floats + i];
            float *to = (float *)job->call->out.data + start + channel * job->taps + tap;
            for (ptrdiff_t i = 0; i < outputs; i++) to[i * per_output] = sums[i];
        }
}

static iso_problem *weight_gradient(const call *c) {
    gradient_job job = plan(c);
    const ptrdiff_t groups = job.conv->groups;
    iso_parallel_for(iso_threads_for(c), job.parts * groups * job.sheets, sum_part, &job);
    iso_parallel_ranges(c->threads, groups * job.channels, 1, job.parts * job.taps * job.outputs,
                        join_parts, &job);
    return NULL;
}

static const operation gradient_op = {"conv2d weight gradient", sizeof(gradient_params),
                                      .rule = gradient_rule, .compute = weight_gradient};

iso_tensor *iso_conv_weight_gradient(iso_tensor *g, iso_tensor *x, const conv_params *p,
                                     const iso_dims *weights) {
    gradient_params params = {.conv = *p};
    for (int i = 0; i < 4; i++) {
        if (weights->at[i] > INT32_MAX)
            return iso_abandon(ISO_TENSORS(g, x),
                               iso_problem_new(ISO_LIMIT_EXCEEDED, "the weights are too large"));
        params.weights[i] = (int)weights->at[i];
    }
    return iso_operate(&gradient_op, &params, ISO_TENSORS(g, x));
}
