/* Transposed convolution, an output line at a time. Each tap is a product of one input line that
 * carries on the chains of every stride-th output, so no zeros are inserted or multiplied. */
#include "ops/conv/conv.h"
#include "ops/product/division.h"
#include "ops/product/product.h"
#include "runtime/parallel.h"

#include <string.h>

typedef struct transposed_job {
    const call *call;
    const conv_params *params;
    conv_shape shape;
    ptrdiff_t channels, outputs; /* per group */
    ptrdiff_t tap_floats;        /* in one group's packed matrix for one tap */
} transposed_job;

static transposed_job job_for(const call *c) {
    transposed_job job = {c, c->params, .shape = iso_conv_shape(c)};
    job.channels = job.shape.channels / job.params->groups;
    job.outputs = job.shape.outputs / job.params->groups;
    job.tap_floats = saturating_mul(job.channels, round_up(job.outputs, c->kernels->lanes));
    return job;
}

static iso_problem *transposed_rule(call *c) {
    conv_shape s;
    iso_problem *problem = iso_conv_rule(c, true, &s);
    if (problem) return problem;
    c->needs_layout[INPUT] = CHANNELS_LAST;
    transposed_job job = job_for(c);
    ptrdiff_t matrices = saturating_mul(s.kernel[0] * s.kernel[1], job.params->groups);
    c->shared_scratch_bytes = float_bytes(saturating_mul(matrices, job.tap_floats));
    return NULL;
}

static void pack_taps(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const transposed_job *job = context;
    const call *c = job->call;
    ptrdiff_t taps = job->shape.kernel[0] * job->shape.kernel[1];
    for (ptrdiff_t i = begin; i < end; i++) {
        ptrdiff_t tap = i / job->params->groups, group = i % job->params->groups;
        const float *weights = c->in[WEIGHTS]->data;
        right_matrix from = {weights + group * job->channels * job->outputs * taps + tap, false,
                             job->outputs * taps, taps};
        float *packed = (float *)c->shared_scratch + i * job->tap_floats;
        iso_pack_panels(c->kernels, packed, from, job->channels, 0, job->outputs);
    }
}

static void add_tap(const transposed_job *job, float *out, const float *in, ptrdiff_t tap) {
    const call *c = job->call;
    const conv_params *p = job->params;
    /* Input pixel x lands on output x * stride + shift. */
    int64_t stride = p->stride[1];
    int64_t shift = (int64_t)(tap % job->shape.kernel[1]) * p->dilation[1] - p->padding[1];
    int64_t first = shift < 0 ? (stride - 1 - shift) / stride : 0;
    int64_t end = (job->shape.output[1] - shift + stride - 1) / stride;
    if (end > job->shape.input[1]) end = job->shape.input[1];
    ptrdiff_t in_stride = iso_pixel_stride(c->in[INPUT]), out_stride = iso_pixel_stride(&c->out);
    for (ptrdiff_t group = 0; first < end && group < p->groups; group++) {
        const float *packed =
            (float *)c->shared_scratch + (tap * p->groups + group) * job->tap_floats;
        product part = {matrix_rows(in + first * in_stride + group * job->channels,
                                    (ptrdiff_t)(end - first), in_stride, job->channels),
                        {packed, .is_packed = true},
                        0,
                        job->outputs,
                        .out = out + (first * stride + shift) * out_stride + group * job->outputs,
                        .out_stride = saturating_mul(out_stride, p->stride[1]),
                        .resumes = true};
        iso_multiply(c->kernels, &part, NULL);
    }
}

static void convolve_line(void *context, ptrdiff_t line, int worker) {
    (void)worker;
    const transposed_job *job = context;
    const call *c = job->call;
    const conv_params *p = job->params;
    const conv_shape *s = &job->shape;
    ptrdiff_t out_stride = iso_pixel_stride(&c->out), item = line / s->output[0];
    float *out = (float *)c->out.data + line * s->output[1] * out_stride;
    for (ptrdiff_t x = 0; x < s->output[1]; x++)
        memset(out + x * out_stride, 0, (size_t)s->outputs * sizeof(float));

    for (ptrdiff_t row = 0; job->channels && row < s->kernel[0]; row++) {
        int64_t spread =
            (int64_t)(line % s->output[0]) + p->padding[0] - (int64_t)row * p->dilation[0];
        int64_t y = spread / p->stride[0];
        if (spread < 0 || spread % p->stride[0] || y >= s->input[0]) continue;
        const float *in = c->in[INPUT]->data;
        in += (item * s->input[0] + y) * s->input[1] * iso_pixel_stride(c->in[INPUT]);
        for (ptrdiff_t x = 0; x < s->kernel[1]; x++) add_tap(job, out, in, row * s->kernel[1] + x);
    }
    epilogue finish = epilogue_at(conv_epilogue(c), line * s->output[1], 0);
    c->kernels->product->finish(&finish, out, out_stride, s->output[1], s->outputs);
}

static iso_problem *transposed_compute(const call *c) {
    transposed_job job = job_for(c);
    const conv_shape *s = &job.shape;
    if (job.channels)
        iso_parallel_ranges(c->threads, s->kernel[0] * s->kernel[1] * job.params->groups, 1,
                            job.tap_floats, pack_taps, &job);
    iso_parallel_for(iso_threads_for(c), s->batch * s->output[0], convolve_line, &job);
    return NULL;
}

const operation iso_conv_transpose2d_op = {
    "conv_transpose2d",      sizeof(conv_params),           OPERAND(BIAS),
    .rule = transposed_rule, .compute = transposed_compute, .writes_slices = true};
