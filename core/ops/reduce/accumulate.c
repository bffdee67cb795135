#include "ops/reduce/accumulate.h"

#include <isotensor/reductions.h>

static iso_problem *accumulate_rule(call *c) {
    const accumulate_params *p = c->params;
    c->out.dtype = c->in[0]->dtype;
    c->out.shape = c->in[0]->shape;
    if (p->kind == LAST_TOTAL) c->out.shape.at[p->axis] = 1;
    c->needs_layout[0] = ROW_MAJOR;
    return NULL;
}

static iso_problem *accumulate(const call *c) {
    const accumulate_params *p = c->params;
    const iso_tensor *t = c->in[0];
    scalar_function *combine = iso_scalar_function(p->which, t->dtype);
    const int start = p->which == SCALAR_MUL;
    const ptrdiff_t length = (ptrdiff_t)t->shape.at[p->axis];
    const ptrdiff_t inner = iso_extent_product(&t->shape, p->axis + 1, t->shape.rank);
    const ptrdiff_t lines = iso_extent_product(&t->shape, 0, p->axis) * inner;
    for (ptrdiff_t line = 0; line < lines; line++) {
        scalar total = is_float_type(t->dtype) ? (scalar){.real = start} : (scalar){start};
        ptrdiff_t at = line / inner * length * inner + line % inner;
        for (ptrdiff_t i = 0; i < length; i++, at += inner) {
            if (p->kind == TOTALS_BEFORE) store_scalar(&c->out, at, total);
            combine(&total, load_scalar(t, at));
            if (t->dtype == ISO_F32) total.real = (float)total.real;
            if (p->kind == TOTALS_AFTER) store_scalar(&c->out, at, total);
        }
        if (p->kind == LAST_TOTAL) store_scalar(&c->out, line, total);
    }
    return NULL;
}

const operation iso_accumulate_op = {"accumulate", sizeof(accumulate_params),
                                     .rule = accumulate_rule, .compute = accumulate,
                                     .any_type = OPERAND(0)};

iso_tensor *iso_accumulate(iso_tensor *t, int axis, scalar_operation which, accumulation kind) {
    return iso_operate(&iso_accumulate_op, &(accumulate_params){axis, which, kind}, ISO_TENSORS(t));
}

iso_tensor *iso_cumsum(iso_tensor *t, int axis) {
    iso_problem *problem = iso_resolve_axis("cumsum", axis, iso_rank(t), &axis);
    if (problem) return iso_abandon(ISO_TENSORS(t), problem);
    return iso_accumulate(iso_cast(t, type_of(t->dtype)->loaded), axis, SCALAR_ADD, TOTALS_AFTER);
}
