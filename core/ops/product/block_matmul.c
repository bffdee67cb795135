#include "ops/product/block_matmul.h"

#include "kernels/blocks.h"
#include "kernels/integer_product.h"
#include "ops/product/deep.h"
#include "ops/product/division.h"
#include "ops/product/pack.h"
#include "runtime/parallel.h"

/* A block of quantized rows has about this size, so that it stays in L2 while the codes stream
 * past. */
enum { QUANTIZED_ROWS_BYTES = 512 << 10 };

bool iso_quantizes_rows(const weight_format *format, bool has_float_zero_points) {
    return format->kind == BLOCK_CODES && format->block <= LONGEST_INTEGER_BLOCK &&
           !has_float_zero_points;
}

static const weight_format *format_of(const call *c) {
    return &((const block_matmul_params *)c->params)->format;
}

static bool uses_integers(const call *c) {
    const iso_tensor *zero_points = fused_operand(c, BLOCK_ZERO_POINTS);
    return iso_quantizes_rows(format_of(c), zero_points && is_float_type(zero_points->dtype));
}

static ptrdiff_t quantized_bytes(const weight_format *format, ptrdiff_t rows, ptrdiff_t depth) {
    const ptrdiff_t count = saturating_mul(rows, divide_up(depth, format->block));
    return saturating_mul(saturating_add(count, SPARE_LEFT_BLOCKS),
                          left_block_bytes(format->block));
}

static ptrdiff_t rows_of(const iso_tensor *t) {
    return iso_extent_product(&t->shape, 0, t->shape.rank - 1);
}

static ptrdiff_t length_of_rows(const iso_tensor *t) {
    return (ptrdiff_t)t->shape.at[t->shape.rank - 1];
}

static iso_problem *quantize_rows_rule(call *c) {
    c->out.dtype = ISO_U8;
    c->out.shape =
        ISO_DIMS(quantized_bytes(c->params, rows_of(c->in[0]), length_of_rows(c->in[0])));
    c->needs_layout[0] = ROW_MAJOR;
    return NULL;
}

static void quantize_range(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = context;
    const weight_format *format = c->params;
    const narrow_matrix right = {.values.encoding = encoding_of_codes(format->bits),
                                 .zero_point = (float)format->zero_point,
                                 .block = format->block};
    const block_product p = {c->out.data, end - begin, length_of_rows(c->in[0]), &right,
                             .first_left_row = begin};
    c->kernels->blocks->quantize(&p, element_at(c->in[0], begin * p.depth));
}

static iso_problem *quantize_rows(const call *c) {
    iso_parallel_ranges(c->threads, rows_of(c->in[0]), LEFT_GROUP_ROWS, length_of_rows(c->in[0]),
                        quantize_range, (void *)c);
    return NULL;
}

const operation iso_quantize_rows_op = {"quantize (blocks)", sizeof(weight_format),
                                        .rule = quantize_rows_rule, .compute = quantize_rows};

static workload workload_of(const call *c) {
    workload w = {1, rows_of(c->in[INPUT]), length_of_rows(c->in[INPUT]),
                  ((const block_matmul_params *)c->params)->columns, .row_weight = 1};
    w.column_multiple = SHEET_WIDTH;
    w.packs_per_block = !uses_integers(c);
    w.most_rows =
        w.packs_per_block
            ? iso_rows_per_widening(w.depth, w.columns)
            : round_up(QUANTIZED_ROWS_BYTES / quantized_bytes(format_of(c), 1, w.depth) + 1,
                       ROW_MULTIPLE);
    return w;
}

static iso_problem *block_matmul_rule(call *c) {
    workload w = workload_of(c);
    c->out.shape = c->in[INPUT]->shape;
    c->out.shape.at[c->out.shape.rank - 1] = w.columns;
    iso_problem *problem = iso_fusion_rule(c, w.columns, ROW_MAJOR);
    c->needs_f32 &= ~OPERAND(WEIGHTS);
    c->needs_layout[INPUT] = ROW_MAJOR;
    c->flops = 2.0 * (double)w.rows * (double)w.depth * (double)w.columns;
    const ptrdiff_t rows = smaller(w.rows, w.most_rows);
    c->worker_scratch_bytes = uses_integers(c)
                                  ? quantized_bytes(format_of(c), rows, w.depth)
                                  : saturating_add(iso_piece_bytes(w.depth),
                                                   iso_block_sums_bytes(rows, w.depth, w.columns));
    if (uses_integers(c) || w.depth <= LONGEST_PIECE) iso_offer_residual(c);
    return problem;
}

typedef struct block_matmul_job {
    const call *call;
    ptrdiff_t rows, depth, columns;
    narrow_matrix right;
} block_matmul_job;

static void multiply_block(void *context, block b, int worker) {
    const block_matmul_job *job = context;
    const call *c = job->call;
    const iso_tensor *quantized = fused_operand(c, QUANTIZED_ROWS);
    if (quantized) { /* its rows lie in tiles, so both ends of the block move on to a tile's start
                      */
        const ptrdiff_t end = smaller(round_up(b.first_row + b.rows, LEFT_TILE_ROWS), job->rows);
        b.first_row = smaller(round_up(b.first_row, LEFT_TILE_ROWS), end);
        b.rows = end - b.first_row;
    }
    const float *left = element_at(c->in[INPUT], b.first_row * job->depth);
    float *out = element_at(&c->out, b.first_row * job->columns);
    epilogue finish = epilogue_at(epilogue_of(c, job->columns), b.first_row, 0);
    char *scratch = scratch_of(c, worker);
    const block_product direct = {quantized ? quantized->data : scratch,
                                  b.rows,
                                  job->depth,
                                  &job->right,
                                  b.first_column,
                                  b.end_column,
                                  out,
                                  job->columns,
                                  finish,
                                  c->kernels->integer_product->is_probed,
                                  quantized ? b.first_row : 0};
    if (uses_integers(c)) {
        if (!quantized && !b.repeats_rows) c->kernels->blocks->quantize(&direct, left);
        c->kernels->blocks->multiply(&direct);
        return;
    }
    if (b.rows == 1 && job->depth <= LONGEST_CHAIN && job->depth % job->right.block == 0) {
        c->kernels->blocks->multiply_row(&direct, left);
        return;
    }
    product p = {matrix_rows(left, b.rows, job->depth, job->depth),
                 {.narrow = &job->right},
                 b.first_column,
                 b.end_column,
                 out,
                 job->columns,
                 .finish = finish};
    iso_multiply_deep(c->kernels, &p, scratch);
}

static iso_problem *block_matmul(const call *c) {
    const weight_format *p = format_of(c);
    workload w = workload_of(c);
    block_matmul_job job = {
        c,
        w.rows,
        w.depth,
        w.columns,
        {iso_packed_matrix(c->in[WEIGHTS], p->bits),
         iso_packed_matrix(c->in[BLOCK_SCALES], p->bits),
         iso_packed_matrix(fused_operand(c, BLOCK_ZERO_POINTS), p->zero_point_bits),
         (float)p->zero_point, p->block}};
    iso_divide(c, w, multiply_block, &job);
    return NULL;
}

const operation iso_block_matmul_op = {
    "matmul (blocks)",
    sizeof(block_matmul_params),
    OPERAND(BIAS) | OPERAND(RESIDUAL) | OPERAND(BLOCK_ZERO_POINTS) | OPERAND(QUANTIZED_ROWS),
    .rule = block_matmul_rule,
    .compute = block_matmul,
    .any_type = OPERAND(WEIGHTS) | OPERAND(BLOCK_SCALES) | OPERAND(BLOCK_ZERO_POINTS) |
                OPERAND(QUANTIZED_ROWS)};
