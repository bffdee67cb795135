/* A block of tiles is transformed, multiplied and transformed back while it stays in L2. */
#include "ops/conv/winograd.h"

#include "ops/product/division.h"
#include "ops/product/product.h"

#include <string.h>

enum {
    SMALL_BLOCK_FLOATS = 48 << 10,
    LARGE_BLOCK_FLOATS = 288 << 10,
    FEWEST_TILES = 24,
    /* This gap between the points' matrices keeps them from all falling on the same cache sets. */
    SKEW = 16
};

typedef struct winograd_job {
    const call *call;
    conv_shape shape;
    const winograd_sizes *sizes;
    const winograd_transforms *transforms;
    ptrdiff_t points, sums, tiles[2], tile_count, most_tiles;
    bool weights_stay;     /* they fit in L2, so the input is prefetched instead */
    ptrdiff_t sheet_width; /* the outputs that are transformed back together */
    /* A worker's scratch: a matrix per point, a matrix per sum, and a pixel to discard. */
    ptrdiff_t point_stride, sum_stride;

    ptrdiff_t segment_counts[MOST_POINTS],
        segment_offsets[MOST_POINTS]; /* each sum's points, in turn */
} winograd_job;

static void plan(winograd_job *job, const call *c) {
    *job = (winograd_job){c, iso_conv_shape(c), .points = (ptrdiff_t)c->in[PACKED]->shape.at[0]};
    const conv_shape *s = &job->shape;
    winograd_kind kind = 0;
    while ((ptrdiff_t)sizes_of(kind)->patch * sizes_of(kind)->patch != job->points) kind++;
    job->sizes = sizes_of(kind);
    job->transforms = &c->kernels->winograd->transforms[kind];
    job->sums = (ptrdiff_t)job->sizes->sums * job->sizes->sums;
    for (int axis = 0; axis < 2; axis++)
        job->tiles[axis] = divide_up(s->output[axis], job->sizes->tile);
    job->tile_count = s->batch * job->tiles[0] * job->tiles[1];
    job->sheet_width = smaller(s->outputs, SHEET_WIDTH);

    /* Weights that do not stay cached are fetched once per block, so their blocks are larger. */
    job->weights_stay = iso_right_stays_cached(s->channels * job->points / 2, s->outputs);
    ptrdiff_t tile_floats = job->points * s->channels + job->sums * job->sheet_width;
    ptrdiff_t most = job->weights_stay ? round_up(SMALL_BLOCK_FLOATS / tile_floats, FEWEST_TILES)
                                       : LARGE_BLOCK_FLOATS / tile_floats;
    job->most_tiles = smaller(larger(most, FEWEST_TILES), job->tile_count);
    job->point_stride = job->most_tiles * s->channels + SKEW;
    job->sum_stride = job->most_tiles * job->sheet_width + SKEW;
}

/* One pixel of zeros, for the input and for the residual. */
static ptrdiff_t zeros_bytes(const winograd_job *job) {
    return float_bytes(larger(job->shape.channels, job->sheet_width));
}

static iso_problem *winograd_rule(call *c) {
    winograd_job job;
    iso_problem *problem = iso_conv_rule(c, false, &job.shape);
    if (problem) return problem;
    plan(&job, c);
    iso_offer_residual(c);
    c->needs_layout[INPUT] = CHANNELS_LAST;
    c->shared_scratch_bytes = zeros_bytes(&job);
    c->worker_scratch_bytes = float_bytes(saturating_add(
        saturating_mul(job.points, job.point_stride), job.sums * job.sum_stride + job.sheet_width));
    return NULL;
}

/* A block's tiles on one line of tiles. */
typedef struct span {
    ptrdiff_t first, count; /* among the block's */
    ptrdiff_t item, y, x;   /* the first output pixel */
} span;

static span span_from(const winograd_job *job, block b, ptrdiff_t first) {
    ptrdiff_t line = (b.first_row + first) / job->tiles[1],
              place = (b.first_row + first) % job->tiles[1];
    return (span){first, smaller(job->tiles[1] - place, b.rows - first), line / job->tiles[0],
                  line % job->tiles[0] * job->sizes->tile, place * job->sizes->tile};
}

/* How many squares of `side` pixels, `spacing` apart from (y, x) on, can share one call: at most
 * `most`, and more than one only where they lie wholly inside the image. */
static ptrdiff_t alike(const ptrdiff_t image[2], ptrdiff_t y, ptrdiff_t x, ptrdiff_t side,
                       ptrdiff_t spacing, ptrdiff_t most) {
    if (y < 0 || x < 0 || y + side > image[0] || x + side > image[1]) return 1;
    return smaller((image[1] - x - side) / spacing + 1, most);
}

static void transform_input(const winograd_job *job, span at, float *points) {
    const call *c = job->call;
    const conv_shape *s = &job->shape;
    const int *padding = ((const conv_params *)c->params)->padding;
    const float *input = c->in[INPUT]->data, *zeros = c->shared_scratch;
    ptrdiff_t stride = iso_pixel_stride(c->in[INPUT]), side = job->sizes->patch;
    ptrdiff_t spacing = (ptrdiff_t)job->sizes->stride * job->sizes->tile,
              y = at.y * job->sizes->stride - padding[0];
    for (ptrdiff_t done = 0, count; done < at.count; done += count) {
        ptrdiff_t x = at.x * job->sizes->stride + done * spacing - padding[1];
        winograd_patch patch;
        for (ptrdiff_t i = 0; i < side; i++) {
            size_t width = (size_t)(y + i) < (size_t)s->input[0] ? (size_t)s->input[1] : 0;
            ptrdiff_t line = width ? (at.item * s->input[0] + y + i) * s->input[1] : 0;
            for (ptrdiff_t j = 0; j < side; j++)
                patch.pixels[i][j] =
                    (size_t)(x + j) < width ? input + (line + x + j) * stride : zeros;
        }
        count = alike(s->input, y, x, side, spacing, at.count - done);
        job->transforms->input(points + (at.first + done) * s->channels, job->point_stride, &patch,
                               s->channels, count, spacing * stride);
    }
}

static void transform_output(const winograd_job *job, span at, ptrdiff_t column, ptrdiff_t width,
                             float *sums) {
    const call *c = job->call;
    const conv_shape *s = &job->shape;
    ptrdiff_t stride = iso_pixel_stride(&c->out), side = job->sizes->tile;
    ptrdiff_t corner = (at.item * s->output[0] + at.y) * s->output[1] + at.x;
    ptrdiff_t lines = smaller(side, s->output[0] - at.y),
              pixels = smaller(at.count * side, s->output[1] - at.x);
    epilogue finish = epilogue_at(conv_epilogue(c), corner, column);
    float *out = (float *)c->out.data + corner * stride + column,
          *discarded = sums + job->sums * job->sum_stride;

    for (ptrdiff_t done = 0, count; done < at.count; done += count) {
        winograd_tile tile;
        for (ptrdiff_t i = 0; i < side; i++)
            for (ptrdiff_t j = 0; j < side; j++) {
                bool is_inside = i < lines && done * side + j < pixels;
                ptrdiff_t pixel = i * s->output[1] + done * side + j;
                tile.pixels[i][j] = is_inside ? out + pixel * stride : discarded;
                tile.residuals[i][j] = is_inside && finish.residual
                                           ? finish.residual + pixel * finish.residual_stride
                                           : c->shared_scratch;
            }
        count = alike(s->output, at.y, at.x + done * side, side, side, at.count - done);
        job->transforms->output(&tile, sums + (at.first + done) * width, job->sum_stride, width,
                                count, side * stride, &finish);
    }
    for (ptrdiff_t i = 0; i < lines; i++) {
        epilogue line = epilogue_at(finish, i * s->output[1], 0);
        c->kernels->winograd->activate(&line, out + i * s->output[1] * stride, stride, pixels,
                                       width);
    }
}

/* The input lines under the next block's first span that no block has read before, in as many equal
 * pieces as there are points, or a few less. */
static upcoming next_input(const winograd_job *job, block b) {
    const iso_tensor *input = job->call->in[INPUT];
    const conv_shape *s = &job->shape;
    span next = span_from(job, (block){.first_row = b.first_row + b.rows, .rows = b.rows}, 0);
    ptrdiff_t stride = iso_pixel_stride(input), scale = job->sizes->stride,
              lines = job->sizes->tile * scale;
    ptrdiff_t y = next.y * scale + job->sizes->patch - lines -
                  ((const conv_params *)job->call->params)->padding[0];
    if (next.item >= s->batch || y < 0 || y >= s->input[0]) return (upcoming){0};
    upcoming line = floats_after(
        input->data, ((next.item * s->input[0] + y) * s->input[1] + next.x * scale) * stride,
        next.count * lines * stride);
    return (upcoming){line.start, line.bytes / (job->points / lines), job->points / lines,
                      float_bytes(s->input[1] * stride)};
}

static void multiply(const winograd_job *job, block b, const float *points, float *sums,
                     ptrdiff_t column, ptrdiff_t width) {
    const product_kernels *kernels = job->call->kernels->product;
    ptrdiff_t channels = job->shape.channels, ahead = job->segment_counts[0] * channels * width;
    upcoming pieces = job->weights_stay && !column ? next_input(job, b) : (upcoming){0};
    panel_product p = {{points, b.rows, channels, b.rows, 0, job->segment_offsets, 0, channels},
                       (float *)job->call->in[PACKED]->data + column * channels * job->points,
                       .columns = width,
                       .out_stride = width};
    for (ptrdiff_t sum = 0, piece = 0; sum < job->sums; sum++) {
        ptrdiff_t segments = p.left.segment_count = job->segment_counts[sum];
        p.panel_stride = segments * channels * kernels->panel_width;
        p.out = sums + sum * job->sum_stride;
        if (!job->weights_stay) p.next = floats_after(p.panels, ahead, segments * channels * width);
        if (pieces.count) {
            p.next = (upcoming){pieces.start + (uintptr_t)(piece * pieces.bytes),
                                segments * pieces.bytes, 1, 0};
            for (piece += segments; piece >= pieces.count; piece -= pieces.count)
                pieces.start += (uintptr_t)pieces.stride;
        }
        kernels->multiply(&p);
        p.panels += segments * channels * width;
        p.left.segment_offsets += segments;
    }
}

static void convolve_block(void *context, block b, int worker) {
    const winograd_job *job = context;
    float *points = scratch_of(job->call, worker), *sums = points + job->points * job->point_stride;
    if (!b.repeats_rows)
        for (span at = span_from(job, b, 0); at.count; at = span_from(job, b, at.first + at.count))
            transform_input(job, at, points);

    for (ptrdiff_t column = b.first_column; column < b.end_column; column += SHEET_WIDTH) {
        ptrdiff_t width = smaller(SHEET_WIDTH, b.end_column - column);
        multiply(job, b, points, sums, column, width);
        for (span at = span_from(job, b, 0); at.count; at = span_from(job, b, at.first + at.count))
            transform_output(job, at, column, width, sums);
    }
}

static iso_problem *winograd_compute(const call *c) {
    winograd_job job;
    plan(&job, c);
    memset(c->shared_scratch, 0, (size_t)zeros_bytes(&job));
    for (int index = 0, segment = 0; index < job.sums; index++) {
        winograd_sum sum = iso_winograd_sum(job.sizes, index);
        job.segment_counts[index] = sum.count;
        for (int i = 0; i < sum.count; i++)
            job.segment_offsets[segment++] = sum.points[i] * job.point_stride;
    }
    workload w = {1,
                  job.tile_count,
                  job.shape.channels * job.points,
                  job.shape.outputs,
                  .row_weight = 1,
                  job.most_tiles,
                  SHEET_WIDTH};
    iso_divide(c, w, convolve_block, &job);
    return NULL;
}

const operation iso_winograd_op = {
    "conv2d (Winograd)",   sizeof(conv_params),         OPERAND(BIAS) | OPERAND(RESIDUAL),
    .rule = winograd_rule, .compute = winograd_compute, .writes_slices = true};
