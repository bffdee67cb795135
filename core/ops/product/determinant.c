#include "ops/product/determinant.h"

#include <math.h>

static iso_problem *determinant_rule(call *c) {
    const iso_tensor *t = c->in[0];
    if (t->shape.rank < 2 || iso_dim(t, -1) != iso_dim(t, -2))
        return iso_refuse(c, ISO_SHAPE_MISMATCH, "shape %s does not end in a square",
                          iso_dims_text(t->shape).text);
    c->out.dtype = t->dtype;
    c->out.shape = t->shape;
    c->out.shape.rank -= 2;
    c->needs_layout[0] = ROW_MAJOR;
    c->shared_scratch_bytes = saturating_mul(
        iso_extent_product(&t->shape, c->out.shape.rank, t->shape.rank), sizeof(double));
    return NULL;
}

/* Overwrites the matrix. */
static double eliminate(double *matrix, ptrdiff_t n) {
    double product = 1;
    for (ptrdiff_t k = 0; k < n; k++) {
        double *top = matrix + k * n, *pivot = top, *end = matrix + n * n;
        for (double *row = top + n; row < end; row += n)
            if (fabs(row[k]) > fabs(pivot[k]) || isnan(row[k])) pivot = row;
        product *= pivot == top ? pivot[k] : -pivot[k];
        if (pivot[k] == 0) return 0;
        for (ptrdiff_t i = k; i < n; i++) {
            const double moved = top[i];
            top[i] = pivot[i];
            pivot[i] = moved;
        }
        for (double *row = top + n; row < end; row += n) {
            const double factor = row[k] / top[k];
            for (ptrdiff_t i = k + 1; i < n; i++) row[i] -= factor * top[i];
        }
    }
    return product;
}

static iso_problem *determinants(const call *c) {
    const ptrdiff_t n = (ptrdiff_t)iso_dim(c->in[0], -1);
    double *matrix = c->shared_scratch;
    for (ptrdiff_t item = 0, count = shape_count(&c->out.shape); item < count; item++) {
        for (ptrdiff_t i = 0; i < n * n; i++)
            matrix[i] = load_scalar(c->in[0], item * n * n + i).real;
        store_scalar(&c->out, item, (scalar){.real = n ? eliminate(matrix, n) : 1});
    }
    return NULL;
}

const operation iso_determinant_op = {"determinant", .rule = determinant_rule,
                                      .compute = determinants, .any_type = OPERAND(0)};
