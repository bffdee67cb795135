/* The scores of one sheet of queries are computed transposed, a row per key. The softmax then runs
 * down the columns, with every lane busy, and leaves a packed matrix for the second product. */
#include "ops/product/attention.h"

#include "kernels/attention.h"
#include "kernels/element.h"
#include "kernels/move.h"
#include "ops/product/division.h"
#include "ops/product/product.h"
#include "runtime/parallel.h"

#include <isotensor/settings.h>

typedef struct attention_job {
    const call *call;
    ptrdiff_t queries, keys, depth, width, sheets;
    ptrdiff_t staged[ISO_MAX_THREADS]; /* the head in each worker's scratch, counted from 1 */
} attention_job;

static attention_job job_for(const call *c) {
    attention_job job = {
        c, (ptrdiff_t)iso_dim(c->in[QUERIES], -2), (ptrdiff_t)iso_dim(c->in[KEYS], -1),
        (ptrdiff_t)iso_dim(c->in[QUERIES], -1), .width = (ptrdiff_t)iso_dim(c->in[VALUES], -1)};
    job.sheets = divide_up(job.queries, SHEET_WIDTH);
    return job;
}

static iso_problem *attention_rule(call *c) {
    attention_job job = job_for(c);
    c->out.shape = c->in[QUERIES]->shape;
    c->out.shape.at[c->out.shape.rank - 1] = job.width;
    /* Heads that were split off the last axis can then be merged back by a view. */
    iso_set_layout_like(&c->out, c->in[QUERIES]);
    c->has_strides = c->out.strides[c->out.shape.rank - 1] == 1;
    c->flops = 2.0 * (double)shape_count(&c->in[QUERIES]->shape) * (double)job.keys *
               (1 + (double)job.width / (double)job.depth);
    ptrdiff_t sheet_rows = job.depth + 2 * job.keys + job.width + 1;
    c->worker_scratch_bytes = float_bytes(saturating_add(
        saturating_mul(job.keys, job.depth + job.width), saturating_mul(sheet_rows, SHEET_WIDTH)));
    return NULL;
}

/* A tensor's last two axes, for one head. */
static grid matrix_of(const call *c, const iso_tensor *t, ptrdiff_t head) {
    ptrdiff_t strides[ISO_MAX_RANK];
    int rank = c->out.shape.rank;
    iso_broadcast_strides(t, &c->out.shape, strides);
    return (grid){(float *)t->data + iso_offset_of(&c->out.shape, strides, rank - 2, head),
                  strides[rank - 2], strides[rank - 1]};
}

static void copy_transposed(const call *c, grid to, grid from, ptrdiff_t rows, ptrdiff_t columns) {
    c->kernels->move->copy_block(to.data, to.row, from.data, from.column, from.row, rows, columns);
}

static void multiply(const call *c, grid out, const float *left, ptrdiff_t rows, ptrdiff_t depth,
                     grid packed) {
    product p = {matrix_rows(left, rows, depth, depth),
                 {packed.data, .is_packed = true},
                 0,
                 packed.row,
                 .out = out.data,
                 .out_stride = out.row};
    iso_multiply(c->kernels, &p, NULL);
}

static void combine(const call *c, formula f, grid to, grid operand, ptrdiff_t rows,
                    ptrdiff_t columns) {
    c->kernels->element->combine(f, (grid[]){to, to, operand}, rows, columns);
}

static void attend(void *context, ptrdiff_t task, int worker) {
    attention_job *job = context;
    const call *c = job->call;
    const kernel_set *k = c->kernels;
    ptrdiff_t head = task / job->sheets, first = task % job->sheets * SHEET_WIDTH;
    ptrdiff_t count = smaller(SHEET_WIDTH, job->queries - first),
              padded = round_up(count, k->lanes);

    grid queries = {scratch_of(c, worker), padded, 1};
    grid scores = {queries.data + job->depth * SHEET_WIDTH, padded, 1};
    grid weights = {scores.data + job->keys * SHEET_WIDTH, padded, 1};
    grid results = {weights.data + job->keys * SHEET_WIDTH, padded, 1};
    if (padded <= k->product->panel_width) weights = scores;
    grid sums = {results.data + job->width * SHEET_WIDTH, 0, 1};
    grid keys = {sums.data + SHEET_WIDTH, job->depth, 1};
    grid values = {keys.data + job->keys * job->depth, job->keys, 1};
    if (job->staged[worker] != head + 1) {
        copy_transposed(c, keys, matrix_of(c, c->in[KEYS], head), job->keys, job->depth);
        copy_transposed(c, values, matrix_of(c, c->in[VALUES], head), job->width, job->keys);
        job->staged[worker] = head + 1;
    }

    grid q = matrix_of(c, c->in[QUERIES], head);
    float scale = *(const float *)c->params;
    iso_pack_panels(k, queries.data, (right_matrix){q.data, false, q.column, q.row, NULL},
                    job->depth, first, count);
    combine(c, FORMULA_MUL, queries, (grid){&scale, 0, 0}, job->depth, padded);
    multiply(c, scores, keys.data, job->keys, job->depth, queries);
    if (c->in[MASK]) {
        grid mask = matrix_of(c, c->in[MASK], head);
        combine(c, FORMULA_ADD, scores, (grid){mask.data + first * mask.row, mask.column, mask.row},
                job->keys, count);
    }
    k->attention->exponentiate(weights.data, scores.data, job->keys, padded, sums.data);
    multiply(c, results, values.data, job->width, job->keys, weights);
    combine(c, FORMULA_DIV, results, sums, job->width, padded);

    grid out = matrix_of(c, &c->out, head);
    copy_transposed(c, (grid){out.data + first * out.row, out.row, 1}, results, count, job->width);
}

static iso_problem *attention_compute(const call *c) {
    attention_job job = job_for(c);
    ptrdiff_t heads = iso_extent_product(&c->out.shape, 0, c->out.shape.rank - 2);
    iso_parallel_for(iso_threads_for(c), heads * job.sheets, attend, &job);
    return NULL;
}

const operation iso_attention_op = {"attention", sizeof(float), .rule = attention_rule,
                                    .compute = attention_compute};
