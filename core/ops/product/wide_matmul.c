#include "ops/product/wide_matmul.h"

#include "kernel_set.h"
#include "ops/axis.h"
#include "ops/copy.h"
#include "ops/walk.h"

#include <isotensor.h>

/* The starts of the left operand's rows, or of the right one's columns. The two broadcast to the
 * result's shape. */
static iso_tensor starts_of(const call *c, int side) {
    return line_starts(c->in[side], c->in[side]->shape.rank - 1 - side);
}

static iso_problem *wide_matmul_rule(call *c) {
    const iso_tensor *a = c->in[0], *b = c->in[1];
    c->out.dtype = a->dtype;
    if (a->shape.rank > 1 && b->shape.rank > 1 && iso_dim(a, -1) == iso_dim(b, -2)) {
        const iso_tensor rows = starts_of(c, 0), columns = starts_of(c, 1);
        if (iso_broadcast_shapes(&rows.shape, &columns.shape, &c->out.shape)) return NULL;
    }
    return iso_refuse(c, ISO_SHAPE_MISMATCH, "shapes %s and %s cannot be multiplied",
                      iso_dims_text(a->shape).text, iso_dims_text(b->shape).text);
}

static void multiply_area(const call *c, const area *t, const void *job) {
    const ptrdiff_t depth = *(const ptrdiff_t *)job;
    const ptrdiff_t left = c->in[0]->strides[c->in[0]->shape.rank - 1];
    const ptrdiff_t right = c->in[1]->strides[c->in[1]->shape.rank - 2];
    const bool are_real = c->out.dtype == ISO_F64;
    const bool is_plain = t->at[0].column == 1 && !t->at[1].column && t->at[2].column == 1;
    const ptrdiff_t whole = is_plain && depth ? t->columns & -TYPED_COLUMNS : 0;
    for (ptrdiff_t i = 0; i < whole; i += TYPED_COLUMNS)
        for (ptrdiff_t r = 0; r < t->rows; r++)
            c->kernels->typed->multiply_row(iso_stored_as(c->out.dtype), scalar_in(t->at[0], r, i),
                                            scalar_in(t->at[1], r, i), left,
                                            scalar_in(t->at[2], r, i), right, depth);
    for (ptrdiff_t r = 0; r < t->rows && whole < t->columns; r++) {
        for (ptrdiff_t i = whole; i < t->columns; i++) *scalar_in(t->at[0], r, i) = (scalar){0};
        for (ptrdiff_t k = 0; k < depth; k++)
            for (ptrdiff_t i = whole; i < t->columns; i++) {
                const scalar a = scalar_in(t->at[1], r, i)[k * left];
                const scalar b = scalar_in(t->at[2], r, i)[k * right];
                scalar *sum = scalar_in(t->at[0], r, i);
                if (are_real)
                    sum->real += a.real * b.real;
                else
                    sum->integer = (int64_t)(sum->integer + (uint64_t)a.integer * b.integer);
            }
    }
}

static iso_problem *wide_matmul(const call *c) {
    const ptrdiff_t depth = (ptrdiff_t)iso_dim(c->in[0], -1);
    const iso_tensor rows = starts_of(c, 0), columns = starts_of(c, 1);
    iso_walk(c,
             (walk){{&c->out, &rows, &columns}, multiply_area, &depth, depth, .area_size = 4096});
    return NULL;
}

/* Both operands have two axes or more, and the same type. */
const operation iso_wide_matmul_op = {"matmul", .rule = wide_matmul_rule, .compute = wide_matmul,
                                      .any_type = ALL_OPERANDS};

iso_tensor *iso_wide_matmul(iso_tensor *a, iso_tensor *b) {
    /* The two may be one handle, which is used up once. */
    if (a == b) b = iso_copy(a);
    const bool is_row = iso_rank(a) == 1, is_column = iso_rank(b) == 1;
    const iso_dtype type = has_f64(a, b) ? ISO_F64 : ISO_I64;
    if (is_row) a = iso_reshape(a, ISO_DIMS(1, iso_count(a)));
    if (is_column) b = iso_reshape(b, ISO_DIMS(iso_count(b), 1));
    iso_tensor *t =
        iso_operate(&iso_wide_matmul_op, NULL, ISO_TENSORS(iso_cast(a, type), iso_cast(b, type)));
    if (iso_check(t) || !(is_row || is_column)) return t;
    const unsigned added = (is_row + 2U * is_column) << (t->shape.rank - 2);
    return iso_reshape(t, without_axes(&t->shape, added, false));
}
