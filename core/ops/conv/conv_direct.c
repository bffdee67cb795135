/* Direct convolution, in bands of output lines. A channels-last input without padding is read in
 * place. Otherwise the few lines under a band are first copied, padded and channels-last, so that
 * every window is the same list of segments and the kernels never meet an edge. */
#include "kernels/depthwise.h"
#include "kernels/move.h"
#include "ops/conv/conv.h"
#include "ops/conv/conv_pack.h"
#include "ops/product/division.h"
#include "ops/product/product.h"

#include <string.h>

typedef struct conv_job {
    const call *call;
    const conv_params *params;
    conv_shape shape;
    bool is_depthwise, is_staged;
    packing packing;
    ptrdiff_t depth, outputs;            /* of one group's product */
    ptrdiff_t pixel_stride, line_stride; /* of what the kernels read */
    ptrdiff_t most_lines;                /* of output, in a band */
    ptrdiff_t segment_count;

    const float *weights;
    const ptrdiff_t *segment_offsets;
} conv_job;

/* The input lines or columns under so many outputs. */
static ptrdiff_t reach(const conv_job *job, int axis, ptrdiff_t outputs) {
    ptrdiff_t window = saturating_mul(job->shape.kernel[axis] - 1, job->params->dilation[axis]);
    return saturating_add(saturating_mul(outputs - 1, job->params->stride[axis]),
                          saturating_add(window, 1));
}

static void plan(conv_job *job, const call *c) {
    const conv_params *p = c->params;
    const iso_tensor *input = c->in[INPUT];
    *job = (conv_job){c, p, iso_conv_shape(c),
                      .is_depthwise = is_depthwise(&c->in[WEIGHTS]->shape, p->groups)};
    conv_shape *s = &job->shape;
    job->is_staged = p->padding[0] || p->padding[1] || p->padding[2] || p->padding[3] ||
                     !iso_has_layout(input, CHANNELS_LAST);
    bool is_pointwise = s->kernel[0] * s->kernel[1] == 1 && p->stride[0] == 1 && p->stride[1] == 1;
    if (is_pointwise && !job->is_staged && !job->is_depthwise) {
        /* All pixels are alike, so bands need not follow lines or items. */
        s->input[0] = s->output[0] = s->batch * s->output[0] * s->output[1];
        s->batch = s->input[1] = s->output[1] = 1;
    }

    job->pixel_stride = job->is_staged ? s->channels : iso_pixel_stride(input);
    job->line_stride = saturating_mul(job->pixel_stride,
                                      job->is_staged ? reach(job, 1, s->output[1]) : s->input[1]);
    job->depth = iso_extent_product(&c->in[WEIGHTS]->shape, 1, 4);
    job->outputs = job->is_depthwise ? 1 : s->outputs / p->groups;
    bool taps_are_adjacent = job->pixel_stride == s->channels / p->groups && p->dilation[1] == 1;
    job->segment_count =
        job->depth ? s->kernel[0] * (taps_are_adjacent || job->is_depthwise ? 1 : s->kernel[1]) : 0;

    ptrdiff_t floats_per_pixel =
        saturating_mul(saturating_mul(s->channels, p->stride[0]), p->stride[1]);
    ptrdiff_t pixels = iso_rows_per_block(floats_per_pixel, job->depth, s->outputs);
    /* Neighbouring bands copy the lines that they share twice. */
    ptrdiff_t fewest_lines = job->is_staged ? 2 * (s->kernel[0] - 1) / p->stride[0] : 1;
    job->most_lines = smaller(larger(divide_up(pixels, s->output[1]), fewest_lines), s->output[0]);
    bool has_one_band = s->batch == 1 && job->most_lines == s->output[0];
    if (job->depth && !fused_operand(c, PACKED))
        job->packing = iso_plan_packing(c->kernels, &c->in[WEIGHTS]->shape, p->groups, has_one_band,
                                        saturating_mul(s->output[0], s->output[1]));
}

static ptrdiff_t offsets_bytes(const conv_job *job) {
    enum { OFFSETS_PER_CACHE_LINE = 16 };
    return saturating_mul(round_up(job->segment_count, OFFSETS_PER_CACHE_LINE), sizeof(ptrdiff_t));
}

/* A worker's scratch is the weights that it packs, and then a staged band. */
static ptrdiff_t own_floats(const conv_job *job) {
    return job->packing.place == SHARED_COPY ? 0 : job->packing.floats;
}

static iso_problem *conv_rule(call *c) {
    conv_job job;
    iso_problem *problem = iso_conv_rule(c, false, &job.shape);
    if (problem || !shape_count(&c->out.shape)) return problem;
    plan(&job, c);
    if (!job.is_depthwise && job.depth && job.depth <= LONGEST_PIECE) iso_offer_residual(c);
    ptrdiff_t packed = job.packing.floats - own_floats(&job);
    c->shared_scratch_bytes = saturating_add(offsets_bytes(&job), float_bytes(packed));
    ptrdiff_t band =
        job.is_staged ? saturating_mul(reach(&job, 0, job.most_lines), job.line_stride) : 0;
    c->worker_scratch_bytes = float_bytes(saturating_add(own_floats(&job), band));
    return NULL;
}

static void clear(float *floats, ptrdiff_t count) {
    if (count > 0) memset(floats, 0, (size_t)count * sizeof(float));
}

static void stage(const conv_job *job, float *band, const float *item, block b) {
    const conv_shape *s = &job->shape;
    const iso_tensor *input = job->call->in[INPUT];
    const ptrdiff_t *strides = &input->strides[input->shape.rank - 3];
    ptrdiff_t width = reach(job, 1, s->output[1]);
    ptrdiff_t left = smaller(job->params->padding[1], width),
              inside = smaller(s->input[1], width - left);
    int64_t y = (int64_t)b.first_row * job->params->stride[0] - job->params->padding[0];
    for (ptrdiff_t n = reach(job, 0, b.rows); n; n--, y++, band += job->line_stride) {
        if (y < 0 || y >= s->input[0]) {
            clear(band, job->line_stride);
            continue;
        }
        clear(band, left * s->channels);
        job->call->kernels->move->copy_block(band + left * s->channels, s->channels,
                                             item + y * strides[1], strides[2], strides[0], inside,
                                             s->channels);
        clear(band + (left + inside) * s->channels, (width - left - inside) * s->channels);
    }
}

/* Where a band's first window starts. */
static const float *band_input(const conv_job *job, block b, int worker) {
    const iso_tensor *input = job->call->in[INPUT];
    const float *data = input->data;
    if (!job->depth) return data;
    data += b.item * input->strides[0];
    if (!job->is_staged) return data + b.first_row * job->params->stride[0] * job->line_stride;
    float *band = (float *)scratch_of(job->call, worker) + own_floats(job);
    if (!b.repeats_rows) stage(job, band, data, b);
    return band;
}

/* The input lines that the next band adds: one stretch if channels-last, else one per channel. */
static upcoming next_lines(const conv_job *job, block b) {
    const iso_tensor *input = job->call->in[INPUT];
    const ptrdiff_t *strides = &input->strides[input->shape.rank - 3];
    ptrdiff_t stride = job->params->stride[0];
    int64_t first = (int64_t)b.first_row * stride + reach(job, 0, b.rows) - job->params->padding[0];
    if (first < 0 || first >= job->shape.input[0] || !job->depth) return (upcoming){0};
    ptrdiff_t line = job->is_staged ? strides[1] : job->line_stride;
    ptrdiff_t lines =
        smaller(saturating_mul(b.rows, stride), job->shape.input[0] - (ptrdiff_t)first);
    upcoming next = floats_after(input->data, b.item * input->strides[0] + (ptrdiff_t)first * line,
                                 lines * line);
    if (strides[0] > line)
        next = (upcoming){next.start, next.bytes, job->shape.channels, float_bytes(strides[0])};
    return next;
}

/* `whole` holds the band's rows and its place in the result. */
static void multiply_groups(const conv_job *job, const product *whole) {
    const kernel_set *k = job->call->kernels;
    for (ptrdiff_t group = 0; group < job->params->groups; group++) {
        product p = *whole;
        p.left.data += group * (job->shape.channels / job->params->groups);
        p.right.data += group * round_up(job->outputs, k->lanes) * job->depth;
        p.out += group * job->outputs;
        p.finish = epilogue_at(p.finish, 0, group * job->outputs);
        iso_multiply(k, &p, NULL);
    }
}

static void multiply_sheets(const conv_job *job, const product *whole, float *sheet) {
    const kernel_set *k = job->call->kernels;
    ptrdiff_t width = job->packing.sheet_width;
    for (ptrdiff_t column = whole->first_column; column < whole->end_column; column += width) {
        product p = {
            whole->left,
            {sheet, .is_packed = true},
            0,
            smaller(width, whole->end_column - column),
            .out = whole->out + column,
            .out_stride = whole->out_stride,
            .finish = epilogue_at(whole->finish, 0, column),
            .next = floats_after(job->weights, (column + width) * job->depth, width * job->depth)};
        iso_pack_conv_outputs(k, sheet, job->weights + column * job->depth, p.end_column,
                              job->shape.channels, job->depth / job->shape.channels);
        iso_multiply(k, &p, NULL);
    }
}

static void convolve_channels(const conv_job *job, const product *whole) {
    const conv_shape *s = &job->shape;
    const kernel_set *k = job->call->kernels;
    for (ptrdiff_t y = 0, pixel = 0; pixel < whole->left.count; y++, pixel += s->output[1]) {
        depthwise_line line = {whole->left.data + y * whole->left.line_stride,
                               job->segment_offsets,
                               whole->left.row_stride,
                               saturating_mul(job->params->dilation[1], job->pixel_stride),
                               {s->kernel[0], s->kernel[1]},
                               whole->right.data,
                               round_up(s->channels, k->lanes),
                               s->channels,
                               s->output[1],
                               whole->out + pixel * whole->out_stride,
                               whole->out_stride,
                               epilogue_at(whole->finish, pixel, 0)};
        k->depthwise->convolve(&line);
    }
}

static const float *own_copy(const conv_job *job, block b, int worker) {
    const call *c = job->call;
    float *copy = scratch_of(c, worker);
    if (b.is_first) iso_pack_conv(c->kernels, 1, copy, c->in[WEIGHTS], job->params->groups);
    return copy;
}

static void convolve_band(void *context, block b, int worker) {
    const conv_job *job = context;
    const call *c = job->call;
    const conv_shape *s = &job->shape;
    const float *weights = job->packing.place == OWN_COPY ? own_copy(job, b, worker) : job->weights;
    ptrdiff_t pixel = (b.item * s->output[0] + b.first_row) * s->output[1];
    product p = {{band_input(job, b, worker), b.rows * s->output[1],
                  saturating_mul(job->params->stride[1], job->pixel_stride), s->output[1],
                  saturating_mul(job->params->stride[0], job->line_stride), job->segment_offsets,
                  job->segment_count, job->depth ? job->depth / job->segment_count : 0},
                 {weights, .is_packed = true},
                 b.first_column,
                 b.end_column,
                 .out = (float *)c->out.data + pixel * iso_pixel_stride(&c->out),
                 .out_stride = iso_pixel_stride(&c->out),
                 .finish = epilogue_at(conv_epilogue(c), pixel, 0),
                 .next = iso_right_stays_cached(job->depth, job->outputs) ? next_lines(job, b)
                                                                          : (upcoming){0}};
    if (job->is_depthwise)
        convolve_channels(job, &p);
    else if (job->packing.place == OWN_SHEET)
        multiply_sheets(job, &p, scratch_of(c, worker));
    else
        multiply_groups(job, &p);
}

static iso_problem *conv_compute(const call *c) {
    conv_job job;
    plan(&job, c);
    const conv_shape *s = &job.shape;
    ptrdiff_t *offsets = c->shared_scratch, segments_per_line = job.segment_count / s->kernel[0];
    for (ptrdiff_t segment = 0; segment < job.segment_count; segment++)
        offsets[segment] = segment / segments_per_line * job.params->dilation[0] * job.line_stride +
                           segment % segments_per_line * job.params->dilation[1] * job.pixel_stride;
    job.segment_offsets = offsets;

    const iso_tensor *packed = fused_operand(c, PACKED);
    job.weights = (packed ? packed : c->in[WEIGHTS])->data;
    if (job.packing.place == SHARED_COPY) {
        float *fresh = (float *)((char *)c->shared_scratch + offsets_bytes(&job));
        iso_pack_conv(c->kernels, c->threads, fresh, c->in[WEIGHTS], job.params->groups);
        job.weights = fresh;
    }

    bool packs_sheets = job.packing.place == OWN_SHEET;
    workload w = {s->batch,
                  s->output[0],
                  job.depth,
                  job.outputs,
                  .row_weight = s->output[1],
                  job.most_lines,
                  packs_sheets ? job.packing.sheet_width : SHEET_WIDTH,
                  packs_sheets};
    iso_divide(c, w, convolve_band, &job);
    return NULL;
}

const operation iso_conv2d_op = {"conv2d",          sizeof(conv_params),     OPERAND(BIAS),
                                 .rule = conv_rule, .compute = conv_compute, .writes_slices = true};
