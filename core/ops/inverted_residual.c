#include "ops/inverted_residual.h"

#include "kernels/depthwise.h"
#include "ops/product.h"
#include "runtime/parallel.h"

#include <string.h>

enum { PIXELS_PER_BAND = 48, TASKS_PER_THREAD = 2 };

typedef struct block_job {
    const call *call;
    const inverted_residual_params *params;
    ptrdiff_t channels, wide, outputs, input[2], output[2];
    ptrdiff_t line_stride; /* of the expanded lines, which hold the depthwise padding */
    ptrdiff_t band_lines, parts;
} block_job;

static block_job job_for(const call *c) {
    const inverted_residual_params *p = c->params;
    const int64_t *in = &c->in[BLOCK_INPUT]->shape.at[p->result.rank - 3],
                  *out = &p->result.at[p->result.rank - 3];
    block_job job = {c,
                     p,
                     (ptrdiff_t)in[0],
                     p->depthwise.groups,
                     (ptrdiff_t)out[0],
                     {(ptrdiff_t)in[1], (ptrdiff_t)in[2]},
                     .output = {(ptrdiff_t)out[1], (ptrdiff_t)out[2]}};
    job.line_stride =
        saturating_mul(p->depthwise.padding[1] + job.input[1] + p->depthwise.padding[3], job.wide);
    job.band_lines = divide_up(PIXELS_PER_BAND, job.output[1]);
    return job;
}

static ptrdiff_t lines_under(const block_job *job, ptrdiff_t lines) {
    return (lines - 1) * job->params->depthwise.stride[0] + job->params->kernel[0];
}

/* Room for several bands, since the lines that two share must be moved back when it runs out. */
static ptrdiff_t expanded_lines(const block_job *job) {
    return lines_under(job, 4 * job->band_lines);
}

static iso_problem *block_rule(call *c) {
    block_job job = job_for(c);
    c->out.shape = job.params->result;
    iso_set_layout(&c->out, CHANNELS_LAST);
    c->has_strides = true;
    c->needs_layout[BLOCK_INPUT] = c->needs_layout[BLOCK_RESIDUAL] = CHANNELS_LAST;
    c->needs_layout[EXPAND_BIAS] = c->needs_layout[DEPTHWISE_BIAS] = c->needs_layout[PROJECT_BIAS] =
        ROW_MAJOR;
    c->worker_scratch_bytes =
        float_bytes(saturating_add(saturating_mul(expanded_lines(&job), job.line_stride),
                                   job.band_lines * job.output[1] * job.wide));
    double pixels = (double)shape_count(&c->out.shape) / (double)job.outputs;
    double taps = (double)job.params->kernel[0] * job.params->kernel[1];
    c->flops =
        2 * (double)job.wide *
        ((double)shape_count(&c->in[BLOCK_INPUT]->shape) + pixels * (taps + (double)job.outputs));
    return NULL;
}

static const float *values(const block_job *job, int operand) {
    return job->call->in[operand] ? job->call->in[operand]->data : NULL;
}

static void expand_line(const block_job *job, float *line, ptrdiff_t item, ptrdiff_t y) {
    if (y < 0 || y >= job->input[0]) {
        memset(line, 0, (size_t)float_bytes(job->line_stride));
        return;
    }
    const int *padding = job->params->depthwise.padding;
    ptrdiff_t stride = iso_pixel_stride(job->call->in[BLOCK_INPUT]), width = job->input[1];
    const float *in = values(job, BLOCK_INPUT) + (item * job->input[0] + y) * width * stride;
    product p = {matrix_rows(in, width, stride, job->channels),
                 {values(job, EXPAND_WEIGHTS), .is_packed = true},
                 0,
                 job->wide,
                 .out = line + padding[1] * job->wide,
                 .out_stride = job->wide,
                 .finish = {values(job, EXPAND_BIAS), .activation = job->params->expand},
                 .next = floats_after(in, width * stride, width * stride)};
    iso_multiply(job->call->kernels, &p, NULL);
    memset(line, 0, (size_t)float_bytes(padding[1] * job->wide));
    memset(p.out + width * job->wide, 0, (size_t)float_bytes(padding[3] * job->wide));
}

static void filter_line(const block_job *job, float *out, const float *expanded) {
    const inverted_residual_params *p = job->params;
    depthwise_line line = {
        expanded,
        p->depthwise.stride[1] * job->wide,
        {job->line_stride, job->wide},
        {p->kernel[0], p->kernel[1]},
        values(job, DEPTHWISE_WEIGHTS),
        job->wide,
        job->output[1],
        out,
        job->wide,
        {values(job, DEPTHWISE_BIAS), .activation = p->depthwise.fused.activation}};
    job->call->kernels->depthwise->convolve(&line);
}

static void project(const block_job *job, const float *filtered, ptrdiff_t first_line,
                    ptrdiff_t lines) {
    const call *c = job->call;
    const fusion *fused = &job->params->project;
    const iso_tensor *residual = c->in[BLOCK_RESIDUAL];
    epilogue finish = {values(job, PROJECT_BIAS), values(job, BLOCK_RESIDUAL),
                       residual ? iso_pixel_stride(residual) : 0, fused->activation,
                       fused->residual_is_last};
    ptrdiff_t pixel = first_line * job->output[1], stride = iso_pixel_stride(&c->out);
    product p = {matrix_rows(filtered, lines * job->output[1], job->wide, job->wide),
                 {values(job, PROJECT_WEIGHTS), .is_packed = true},
                 0,
                 job->outputs,
                 .out = (float *)c->out.data + pixel * stride,
                 .out_stride = stride,
                 .finish = epilogue_at(finish, pixel, 0)};
    iso_multiply(c->kernels, &p, NULL);
}

static void run_part(void *context, ptrdiff_t task, int worker) {
    const block_job *job = context;
    ptrdiff_t item = task / job->parts,
              end = part_start(job->output[0], job->parts, task % job->parts + 1);
    ptrdiff_t line = part_start(job->output[0], job->parts, task % job->parts);
    ptrdiff_t stride = job->params->depthwise.stride[0],
              padding = job->params->depthwise.padding[0];
    float *expanded = scratch_of(job->call, worker),
          *filtered = expanded + expanded_lines(job) * job->line_stride;

    /* `expanded` holds the input's lines from `top` up to `bottom`. */
    for (ptrdiff_t top = line * stride - padding, bottom = top; line < end;
         line += job->band_lines) {
        ptrdiff_t lines = smaller(job->band_lines, end - line), first = line * stride - padding;
        if (first + lines_under(job, lines) > top + expanded_lines(job)) {
            bottom = larger(bottom, first);
            memmove(expanded, expanded + (first - top) * job->line_stride,
                    (size_t)float_bytes((bottom - first) * job->line_stride));
            top = first;
        }
        for (ptrdiff_t i = 0; i < lines; i++) {
            for (; bottom < first + lines_under(job, i + 1); bottom++)
                expand_line(job, expanded + (bottom - top) * job->line_stride, item, bottom);
            filter_line(job, filtered + i * job->output[1] * job->wide,
                        expanded + (first + i * stride - top) * job->line_stride);
        }
        project(job, filtered, item * job->output[0] + line, lines);
    }
}

static iso_problem *block_compute(const call *c) {
    block_job job = job_for(c);
    ptrdiff_t items = iso_extent_product(&c->out.shape, 0, c->out.shape.rank - 3);
    /* Neighbouring parts both expand the lines between them, so there are few. */
    ptrdiff_t per_thread = job.output[0] / c->threads >= PIXELS_PER_BAND / 2 ? TASKS_PER_THREAD : 1;
    job.parts =
        c->threads > 1 ? smaller(divide_up(c->threads * per_thread, items), job.output[0]) : 1;
    iso_parallel_for(c->threads, items * job.parts, run_part, &job);
    return NULL;
}

const operation iso_inverted_residual_op = {"inverted residual", sizeof(inverted_residual_params),
                                            .rule = block_rule, .compute = block_compute,
                                            .writes_slices = true};
