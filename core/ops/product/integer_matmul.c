#include "ops/product/integer_matmul.h"

#include <string.h>

static const integer_packing packing = {.layout = MATRIX_WEIGHTS};

static workload workload_of(const call *c) {
    const packed_integers w = iso_measure_integers(c->kernels, packing, &c->in[WEIGHTS]->shape);
    const iso_dims *shape = &c->out.shape;
    const ptrdiff_t rows = iso_extent_product(shape, 0, shape->rank - 1) / w.matrices;
    return (workload){w.matrices,
                      rows,
                      divide_up(w.segment_terms, sizeof(float)),
                      w.columns,
                      .row_weight = 1,
                      smaller(rows, iso_integer_rows_per_block(w.segment_terms, &w)),
                      .column_multiple = INTEGER_SHEET};
}

/* A worker's scratch is the sums, a pointer per row, and the staged rows. */
static ptrdiff_t staged_start(ptrdiff_t rows) {
    return INTEGER_SUMS_BYTES + iso_aligned_bytes(rows * (ptrdiff_t)sizeof(char *));
}

static iso_problem *rule(call *c) {
    const integer_matmul_params *p = c->params;
    const iso_dims *a = &c->in[INPUT]->shape, *b = &c->in[WEIGHTS]->shape;
    if (!a->rank || b->rank < 2 || a->at[a->rank - 1] != b->at[b->rank - 2] ||
        (b->rank > 2 &&
         (a->rank != b->rank || memcmp(a->at, b->at, (size_t)(b->rank - 2) * sizeof *a->at) != 0)))
        return iso_refuse(c, ISO_SHAPE_MISMATCH, "shapes %s and %s cannot be multiplied",
                          iso_dims_text(*a).text, iso_dims_text(*b).text);
    c->out.shape = *a;
    c->out.shape.at[a->rank - 1] = b->at[b->rank - 1];
    iso_problem *problem = iso_integer_layer_rule(c, &p->result, packing, ROW_MAJOR);
    if (problem || !shape_count(&c->out.shape)) return problem;
    const ptrdiff_t depth = (ptrdiff_t)a->at[a->rank - 1], rows = workload_of(c).most_rows;
    c->needs_layout[INPUT] = ROW_MAJOR;
    c->flops = 2.0 * (double)shape_count(&c->out.shape) * (double)depth;
    c->worker_scratch_bytes =
        saturating_add(staged_start(rows) + STAGED_SLACK, saturating_mul(depth, 2 * rows));
    return NULL;
}

typedef struct matmul_job {
    integer_layer layer;
    workload work;
} matmul_job;

static void multiply_block(void *context, block b, int worker) {
    const matmul_job *job = context;
    const integer_layer *layer = &job->layer;
    char *scratch = scratch_of(layer->call, worker),
         *staged = scratch + staged_start(job->work.most_rows);
    const char **rows = (const char **)(scratch + INTEGER_SUMS_BYTES);
    const ptrdiff_t depth = layer->weights->segment_terms,
                    first_row = b.item * job->work.rows + b.first_row;
    if (!b.repeats_rows) {
        if (depth)
            iso_stage_integers(layer, staged, element_at(layer->call->in[INPUT], first_row * depth),
                               b.rows * depth);
        for (ptrdiff_t r = 0; r < b.rows; r++) rows[r] = staged + r * depth * layer->staged_size;
    }
    iso_multiply_integers(
        layer, (integer_product){.rows = rows, b.rows, .segment_offsets = &(ptrdiff_t){0}}, b.item,
        first_row, 0, b, (int32_t *)scratch);
}

static iso_problem *compute(const call *c) {
    const integer_matmul_params *p = c->params;
    matmul_job job = {{c, .result = &p->result}, workload_of(c)};
    job.layer.out_stride = job.layer.residual_stride = job.work.columns;
    iso_start_integer_layer(&job.layer);
    iso_divide(c, job.work, multiply_block, &job);
    return NULL;
}

const operation iso_integer_matmul_op = {"integer_matmul",          sizeof(integer_matmul_params),
                                         OPTIONAL_INTEGER_OPERANDS, .rule = rule,
                                         .compute = compute,        .any_type = ALL_OPERANDS};
