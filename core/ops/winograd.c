/* A block of tiles is transformed, multiplied point by point and transformed back while it stays
 * in L2. The packed weights are, for each sheet of outputs, one packed matrix per point. */
#include "ops/winograd.h"

#include "kernels/winograd.h"
#include "ops/conv_pack.h"
#include "ops/product.h"
#include "runtime/parallel.h"

#include <string.h>

enum {
    /* Fetching a weight from memory takes about as long as using it this many times. */
    FETCH_COST = 14,
    BLOCK_FLOATS = 144 << 10,
    SMALLEST_BLOCK = 24,
    /* Between the points' matrices, so that they do not all fall on the same cache sets. */
    SKEW = 16
};

static ptrdiff_t point_count(int side) { return (ptrdiff_t)(side + 2) * (side + 2); }

int iso_winograd_tile(const conv_params *p, const iso_dims *weights, const iso_dims *result) {
    if (weights->at[2] != 3 || weights->at[3] != 3 || p->groups != 1 || p->stride[0] != 1 ||
        p->stride[1] != 1 || p->dilation[0] != 1 || p->dilation[1] != 1 ||
        weights->at[0] % WINOGRAD_MULTIPLE || weights->at[1] % WINOGRAD_MULTIPLE ||
        !shape_count(result))
        return 0;
    ptrdiff_t height = (ptrdiff_t)result->at[result->rank - 2],
              width = (ptrdiff_t)result->at[result->rank - 1];
    int best = 0;
    int64_t least = 9 * ((int64_t)height * width + FETCH_COST);
    for (int side = 2; side <= MOST_TILE_SIDE; side += 2) {
        int64_t cost = point_count(side) *
                       ((int64_t)divide_up(height, side) * divide_up(width, side) + FETCH_COST);
        if (cost >= least) continue;
        least = cost;
        best = side;
    }
    return best;
}

static const winograd_transforms *transforms_for(const call *c, int side) {
    return side == 2 ? &c->kernels->winograd->tile_of_2 : &c->kernels->winograd->tile_of_4;
}

static iso_problem *pack_rule(call *c) {
    const iso_dims *weights = &c->in[0]->shape;
    c->needs_layout[0] = ROW_MAJOR;
    c->out.shape = ISO_DIMS(point_count(*(const int *)c->params), weights->at[0], weights->at[1]);
    c->worker_scratch_bytes = float_bytes(
        saturating_mul(9 * c->kernels->product->panel_width, (ptrdiff_t)weights->at[1]));
    return NULL;
}

static void pack_panel(void *context, ptrdiff_t panel, int worker) {
    const call *c = context;
    int side = *(const int *)c->params;
    ptrdiff_t outputs = (ptrdiff_t)c->in[0]->shape.at[0],
              channels = (ptrdiff_t)c->in[0]->shape.at[1];
    ptrdiff_t first = panel * c->kernels->product->panel_width;
    ptrdiff_t width = smaller(c->kernels->product->panel_width, outputs - first);
    float *taps = scratch_of(c, worker);
    iso_pack_conv_outputs(c->kernels, taps, (float *)c->in[0]->data + first * channels * 9, width,
                          channels, 9);
    ptrdiff_t sheet = first / SHEET_WIDTH * SHEET_WIDTH;
    float *packed = (float *)c->out.data + (sheet * point_count(side) + first - sheet) * channels;
    transforms_for(c, side)->weights(packed, channels * smaller(SHEET_WIDTH, outputs - sheet), taps,
                                     channels * width);
}

static iso_problem *pack_compute(const call *c) {
    ptrdiff_t panels =
        divide_up((ptrdiff_t)c->in[0]->shape.at[0], c->kernels->product->panel_width);
    iso_parallel_for(c->threads, panels, pack_panel, (void *)c);
    return NULL;
}

const operation iso_pack_winograd_op = {"pack", sizeof(int), .rule = pack_rule,
                                        .compute = pack_compute};

typedef struct winograd_job {
    const call *call;
    conv_shape shape;
    int side;
    ptrdiff_t points, tiles[2], tile_count, most_tiles;
    ptrdiff_t sheet_width; /* the outputs that are transformed back together */
    /* A worker's scratch: the transformed input, the products, and a pixel to discard. */
    ptrdiff_t input_stride, product_stride;
    division tasks;
    ptrdiff_t transformed[ISO_MAX_THREADS]; /* the block in each worker's scratch, counted from 1 */
} winograd_job;

static void plan(winograd_job *job, const call *c) {
    *job = (winograd_job){c, iso_conv_shape(c), .points = (ptrdiff_t)c->in[PACKED]->shape.at[0]};
    const conv_shape *s = &job->shape;
    job->side = job->points == point_count(2) ? 2 : 4;
    for (int axis = 0; axis < 2; axis++) job->tiles[axis] = divide_up(s->output[axis], job->side);
    job->tile_count = s->batch * job->tiles[0] * job->tiles[1];
    job->sheet_width = smaller(s->outputs, SHEET_WIDTH);

    ptrdiff_t most = BLOCK_FLOATS / job->points / (s->channels + job->sheet_width);
    /* Weights that do not stay cached are fetched once per block, so their blocks are larger. */
    bool stays = iso_right_stays_cached(s->channels * job->points, s->outputs);
    job->most_tiles =
        smaller(stays ? SMALLEST_BLOCK : larger(2 * most, SMALLEST_BLOCK), job->tile_count);
    job->input_stride = job->most_tiles * s->channels + SKEW;
    job->product_stride = job->most_tiles * job->sheet_width + SKEW;
}

static iso_problem *winograd_rule(call *c) {
    winograd_job job;
    iso_problem *problem = iso_conv_rule(c, false, &job.shape);
    if (problem) return problem;
    plan(&job, c);
    iso_offer_residual(c);
    c->needs_layout[INPUT] = CHANNELS_LAST;
    c->shared_scratch_bytes = float_bytes(larger(job.shape.channels, job.sheet_width));
    c->worker_scratch_bytes = float_bytes(saturating_add(
        saturating_mul(job.points, job.input_stride + job.product_stride), job.sheet_width));
    return NULL;
}

/* A tile's first output pixel. */
typedef struct corner {
    ptrdiff_t item, y, x;
} corner;

static corner corner_of(const winograd_job *job, ptrdiff_t tile) {
    ptrdiff_t line = tile / job->tiles[1];
    return (corner){line / job->tiles[0], line % job->tiles[0] * job->side,
                    tile % job->tiles[1] * job->side};
}

static void advance(const winograd_job *job, corner *at) {
    at->x += job->side;
    if (at->x < job->shape.output[1]) return;
    *at = (corner){at->item, at->y + job->side, 0};
    if (at->y >= job->shape.output[0]) *at = (corner){at->item + 1, 0, 0};
}

static void transform_input(const winograd_job *job, block b, float *points) {
    const call *c = job->call;
    const conv_shape *s = &job->shape;
    const int *padding = ((const conv_params *)c->params)->padding;
    const float *input = c->in[INPUT]->data, *zeros = c->shared_scratch;
    ptrdiff_t stride = iso_pixel_stride(c->in[INPUT]);
    corner at = corner_of(job, b.first_row);
    for (ptrdiff_t tile = 0; tile < b.rows; tile++, advance(job, &at)) {
        winograd_patch patch;
        for (int i = 0; i < job->side + 2; i++) {
            ptrdiff_t y = at.y + i - padding[0], x = at.x - padding[1];
            size_t width = (size_t)y < (size_t)s->input[0] ? (size_t)s->input[1] : 0;
            ptrdiff_t line = (at.item * s->input[0] + y) * s->input[1];
            for (int j = 0; j < job->side + 2; j++, x++)
                patch.pixels[i][j] = (size_t)x < width ? input + (line + x) * stride : zeros;
        }
        transforms_for(c, job->side)
            ->input(points + tile * s->channels, job->input_stride, &patch, s->channels);
    }
}

/* The rest of the epilogue, for the tiles from `first` to `last` on one line of tiles. */
static void activate(const winograd_job *job, const epilogue *finish, float *out, corner first,
                     corner last, ptrdiff_t width) {
    const conv_shape *s = &job->shape;
    ptrdiff_t stride = iso_pixel_stride(&job->call->out);
    for (ptrdiff_t y = first.y; y < smaller(first.y + job->side, s->output[0]); y++) {
        ptrdiff_t pixel = (first.item * s->output[0] + y) * s->output[1] + first.x;
        epilogue here = epilogue_at(*finish, pixel, 0);
        job->call->kernels->winograd->activate(&here, out + pixel * stride, stride,
                                               smaller(last.x + job->side, s->output[1]) - first.x,
                                               width);
    }
}

static void transform_output(const winograd_job *job, block b, ptrdiff_t column, ptrdiff_t width,
                             float *products) {
    const call *c = job->call;
    const conv_shape *s = &job->shape;
    epilogue finish = epilogue_at(conv_epilogue(c), 0, column);
    float *out = (float *)c->out.data + column,
          *discarded = products + job->points * job->product_stride;
    const float *zeros = c->shared_scratch;
    ptrdiff_t stride = iso_pixel_stride(&c->out);
    corner at = corner_of(job, b.first_row), first = at;
    for (ptrdiff_t index = 0; index < b.rows; index++) {
        winograd_tile tile;
        for (int i = 0; i < job->side; i++) {
            ptrdiff_t pixel = (at.item * s->output[0] + at.y + i) * s->output[1] + at.x;
            ptrdiff_t inside = at.y + i < s->output[0] ? s->output[1] - at.x : 0;
            for (int j = 0; j < job->side; j++, pixel++) {
                tile.pixels[i][j] = j < inside ? out + pixel * stride : discarded;
                if (finish.residual)
                    tile.residuals[i][j] =
                        j < inside ? finish.residual + pixel * finish.residual_stride : zeros;
            }
        }
        transforms_for(c, job->side)
            ->output(&tile, products + index * width, job->product_stride, width, &finish);
        corner last = at;
        advance(job, &at);
        if (at.x && index + 1 < b.rows) continue;
        activate(job, &finish, out, first, last, width);
        first = at;
    }
}

static void convolve_block(void *context, ptrdiff_t task, int worker) {
    winograd_job *job = context;
    const call *c = job->call;
    ptrdiff_t channels = job->shape.channels, panel_width = c->kernels->product->panel_width;
    block b = iso_block_of(&job->tasks, task);
    float *inputs = scratch_of(c, worker), *products = inputs + job->points * job->input_stride;
    if (job->transformed[worker] != b.row_block + 1) transform_input(job, b, inputs);
    job->transformed[worker] = b.row_block + 1;

    for (ptrdiff_t column = b.first_column; column < b.end_column; column += SHEET_WIDTH) {
        static const ptrdiff_t no_offset = 0;
        ptrdiff_t width = smaller(SHEET_WIDTH, b.end_column - column);
        panel_product p = {{inputs, b.rows, channels, b.rows, 0, &no_offset, 1, channels},
                           (float *)c->in[PACKED]->data + column * channels * job->points,
                           channels * panel_width,
                           width,
                           .out = products,
                           .out_stride = width};
        for (ptrdiff_t point = 0; point < job->points; point++) {
            p.left.data = inputs + point * job->input_stride;
            p.out = products + point * job->product_stride;
            p.next = floats_after(p.panels, channels * width, channels * width);
            c->kernels->product->multiply(&p);
            p.panels += channels * width;
        }
        transform_output(job, b, column, width, products);
    }
}

static iso_problem *winograd_compute(const call *c) {
    winograd_job job;
    plan(&job, c);
    const conv_shape *s = &job.shape;
    memset(c->shared_scratch, 0, (size_t)float_bytes(larger(s->channels, job.sheet_width)));
    int threads = iso_threads_for(c->threads, c->flops);
    job.tasks = iso_divide(threads, (workload){1, job.tile_count, 1, job.most_tiles,
                                               s->channels * job.points, s->outputs});
    iso_parallel_for(threads, task_count(&job.tasks), convolve_block, &job);
    return NULL;
}

const operation iso_winograd_op = {"conv2d (Winograd)", sizeof(conv_params), .rule = winograd_rule,
                                   .compute = winograd_compute, .writes_slices = true};
