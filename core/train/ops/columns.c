/* Sums down the columns of a matrix, and a formula per column: the parts of a batch norm. Rows are
 * summed in blocks of BLOCK_ROWS, and the blocks' sums are added in order, in double precision. */
#include "train/ops/records.h"

#include "kernel_set.h"
#include "runtime/parallel.h"

#include <isotensor/shaping.h>
#include <string.h>

enum { BLOCK_ROWS = 128 };
/* What the scratch holds for each block, a number per column each. A row of zeros comes first. */
enum { SUMS, PRODUCTS, MEANS, PER_BLOCK };

static ptrdiff_t rows_of(const call *c) { return (ptrdiff_t)c->in[0]->shape.at[0]; }
static ptrdiff_t columns_of(const call *c) { return (ptrdiff_t)c->in[0]->shape.at[1]; }
static ptrdiff_t blocks_of(const call *c) { return divide_up(rows_of(c), BLOCK_ROWS); }

static ptrdiff_t rows_in(const call *c, ptrdiff_t block) {
    return smaller(BLOCK_ROWS, rows_of(c) - block * BLOCK_ROWS);
}

static float *partial(const call *c, ptrdiff_t block, int which) {
    return (float *)c->shared_scratch + (1 + block * PER_BLOCK + which) * columns_of(c);
}

static iso_problem *sums_rule(call *c) {
    take_row_major_floats(c);
    c->out.shape.at[0] = 2;
    c->shared_scratch_bytes =
        float_bytes(saturating_mul(1 + blocks_of(c) * PER_BLOCK, columns_of(c)));
    return NULL;
}

/* For the moments, each block is summed again round its own mean, while it is in the cache. */
static void sum_blocks(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = context;
    const training_kernels *k = c->kernels->training;
    const float *zeros = c->shared_scratch;
    for (ptrdiff_t block = begin; block < end; block++) {
        const ptrdiff_t columns = columns_of(c), at = block * BLOCK_ROWS * columns;
        const float *g = floats_of(c, 0) + at;
        float *sums = partial(c, block, SUMS), *products = partial(c, block, PRODUCTS);
        column_block b = {g, zeros, g, zeros, rows_in(c, block), columns};
        if (c->count == 1) {
            float *means = partial(c, block, MEANS);
            k->sum_columns(means, products, &b);
            for (ptrdiff_t i = 0; i < columns; i++) means[i] /= (float)b.rows;
            b.center = b.g_center = means;
        } else {
            b.x = floats_of(c, 1) + at;
            b.center = floats_of(c, 2);
        }
        k->sum_columns(sums, products, &b);
    }
}

static void sum_all_blocks(const call *c) {
    memset(c->shared_scratch, 0, (size_t)float_bytes(columns_of(c)));
    iso_parallel_ranges(c->threads, blocks_of(c), 1, saturating_mul(columns_of(c), BLOCK_ROWS),
                        sum_blocks, (void *)c);
}

static iso_problem *column_sums(const call *c) {
    sum_all_blocks(c);
    /* A block's products follow its sums, as the result's do. */
    for (ptrdiff_t i = 0, blocks = blocks_of(c); i < 2 * columns_of(c); i++) {
        double total = 0;
        for (ptrdiff_t block = 0; block < blocks; block++) total += partial(c, block, SUMS)[i];
        ((float *)c->out.data)[i] = (float)total;
    }
    return NULL;
}

static iso_problem *column_moments(const call *c) {
    sum_all_blocks(c);
    float *means = c->out.data, *variances = means + columns_of(c);
    for (ptrdiff_t i = 0, blocks = blocks_of(c); i < columns_of(c); i++) {
        double total = 0, squares = 0;
        for (ptrdiff_t b = 0; b < blocks; b++)
            total += (double)rows_in(c, b) * partial(c, b, MEANS)[i] + partial(c, b, SUMS)[i];
        const double mean = total / (double)rows_of(c);
        for (ptrdiff_t b = 0; b < blocks; b++) {
            const double offset = partial(c, b, MEANS)[i] - mean;
            squares += partial(c, b, PRODUCTS)[i] +
                       offset * ((double)rows_in(c, b) * offset + 2.0 * partial(c, b, SUMS)[i]);
        }
        means[i] = (float)mean;
        variances[i] = (float)(squares / (double)rows_of(c));
    }
    return NULL;
}

static const operation sums_op = {"column sums", .rule = sums_rule, .compute = column_sums};
static const operation moments_op = {"column moments", .rule = sums_rule,
                                     .compute = column_moments};

iso_tensor *iso_column_sums(iso_tensor *g, iso_tensor *x, iso_tensor *center) {
    return iso_operate(&sums_op, NULL, ISO_TENSORS(g, x, center));
}

iso_tensor *iso_column_moments(iso_tensor *x) {
    return iso_operate(&moments_op, NULL, ISO_TENSORS(x));
}

static iso_problem *rescale_rule(call *c) {
    take_row_major_floats(c);
    c->may_overwrite = OPERAND(RESCALED) | (c->count > GAIN ? OPERAND(ADDEND) : 0);
    return NULL;
}

static void rescale_rows(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = context;
    const ptrdiff_t at = begin * columns_of(c);
    const bool adds = c->count > GAIN;
    const column_block b = {floats_of(c, RESCALED) + at, floats_of(c, CENTER),
                            adds ? floats_of(c, ADDEND) + at : NULL, .rows = end - begin,
                            .columns = columns_of(c)};
    c->kernels->training->rescale_columns((float *)c->out.data + at, &b, floats_of(c, SCALE),
                                          floats_of(c, SHIFT), adds ? floats_of(c, GAIN) : NULL);
}

static iso_problem *rescale(const call *c) {
    iso_parallel_ranges(c->threads, rows_of(c), 1, columns_of(c), rescale_rows, (void *)c);
    return NULL;
}

const operation iso_rescale_op = {"batch_norm gradient", .rule = rescale_rule, .compute = rescale};
const operation iso_standardize_op = {"batch_norm_training", .rule = rescale_rule,
                                      .compute = rescale};

iso_tensor *iso_as_columns(iso_tensor *t, int axis) {
    const iso_dims shape = iso_shape(t);
    iso_dims order = {.rank = shape.rank};
    for (int i = 0; i < order.rank; i++) order.at[i] = i == order.rank - 1 ? axis : i + (i >= axis);
    const int64_t rows =
        iso_extent_product(&shape, 0, axis) * iso_extent_product(&shape, axis + 1, shape.rank);
    return iso_reshape(iso_transpose(t, order), ISO_DIMS(rows, shape.at[axis]));
}

iso_tensor *iso_from_columns(iso_tensor *matrix, iso_dims shape, int axis) {
    iso_dims moved = shape, order = {.rank = shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        order.at[i] = i == axis ? shape.rank - 1 : i - (i > axis);
        moved.at[order.at[i]] = shape.at[i];
    }
    return iso_transpose(iso_reshape(matrix, moved), order);
}
