#include "formats/onnx/operators/scalar.h"

#include <math.h>

typedef struct scalar_params {
    scalar argument;
    scalar_function *function;
    ptrdiff_t axis, kind;
} scalar_params;

static iso_problem *combine_rule(call *c) {
    c->out.dtype = c->in[0]->dtype;
    c->out.shape = c->in[0]->shape;
    if (c->count == 1 || iso_broadcast_shapes(&c->in[0]->shape, &c->in[1]->shape, &c->out.shape))
        return NULL;
    return iso_refuse(c, ISO_SHAPE_MISMATCH, "shapes %s and %s do not broadcast",
                      iso_dims_text(c->in[0]->shape).text, iso_dims_text(c->in[1]->shape).text);
}

static iso_problem *combine(const call *c) {
    const scalar_params *p = c->params;
    const iso_dims *shape = &c->out.shape;
    const int last = shape->rank ? shape->rank - 1 : 0;
    const ptrdiff_t length = iso_extent_product(shape, last, shape->rank);
    ptrdiff_t strides[2][ISO_MAX_RANK] = {{0}};
    for (int i = 0; i < c->count; i++) iso_broadcast_strides(c->in[i], shape, strides[i]);

    for (ptrdiff_t row = 0, rows = shape_count(shape) / length; row < rows; row++) {
        const ptrdiff_t a = iso_offset_of(shape, strides[0], last, row);
        const ptrdiff_t b = iso_offset_of(shape, strides[1], last, row);
        for (ptrdiff_t i = 0; i < length; i++) {
            scalar x = load_scalar(c->in[0], a + i * strides[0][last]);
            const char *fault = p->function(
                &x, c->count == 1 ? p->argument : load_scalar(c->in[1], b + i * strides[1][last]));
            if (fault) return iso_refuse(c, ISO_INVALID_ARGUMENT, "%s", fault);
            store_scalar(&c->out, row * length + i, x);
        }
    }
    return NULL;
}

static const operation combine_op = {.name = "elementwise",
                                     .params_size = sizeof(scalar_params),
                                     .rule = combine_rule,
                                     .compute = combine};

iso_tensor *iso_onnx_map(iso_tensor *t, scalar_function *function, scalar argument) {
    return iso_operate(&combine_op, &(scalar_params){argument, function, 0, 0}, ISO_TENSORS(t));
}

iso_tensor *iso_onnx_combine(iso_tensor *a, iso_tensor *b, scalar_function *function) {
    return iso_operate(&combine_op, &(scalar_params){.function = function}, ISO_TENSORS(a, b));
}

static iso_problem *fold_rule(call *c) {
    const scalar_params *p = c->params;
    c->out.dtype = c->in[0]->dtype;
    c->out.shape = c->in[0]->shape;
    if (p->kind == FOLD_TOTAL) c->out.shape.at[p->axis] = 1;
    c->needs_layout[0] = ROW_MAJOR;
    return NULL;
}

static iso_problem *fold(const call *c) {
    const scalar_params *p = c->params;
    const iso_dims *shape = &c->in[0]->shape;
    const ptrdiff_t length = (ptrdiff_t)shape->at[p->axis];
    const ptrdiff_t inner = iso_extent_product(shape, (int)p->axis + 1, shape->rank);
    const ptrdiff_t lines = iso_extent_product(shape, 0, (int)p->axis) * inner;
    for (ptrdiff_t line = 0; line < lines; line++) {
        scalar total = p->argument;
        ptrdiff_t at = line / inner * length * inner + line % inner;
        for (ptrdiff_t i = 0; i < length; i++, at += inner) {
            if (p->kind == FOLD_RUNNING_EXCLUSIVE) store_scalar(&c->out, at, total);
            p->function(&total, load_scalar(c->in[0], at));
            if (p->kind == FOLD_RUNNING) store_scalar(&c->out, at, total);
        }
        if (p->kind == FOLD_TOTAL) store_scalar(&c->out, line, total);
    }
    return NULL;
}

static const operation fold_op = {
    .name = "fold", .params_size = sizeof(scalar_params), .rule = fold_rule, .compute = fold};

iso_tensor *iso_onnx_fold(iso_tensor *t, int axis, fold_kind kind, scalar_function *function,
                          scalar start) {
    return iso_operate(&fold_op, &(scalar_params){start, function, axis, kind}, ISO_TENSORS(t));
}

#define SCALAR_FUNCTION(name, member, result)                                                      \
    static const char *name(scalar *x, scalar y) {                                                 \
        x->member = (result);                                                                      \
        return NULL;                                                                               \
    }

SCALAR_FUNCTION(add_reals, real, x->real + y.real)
SCALAR_FUNCTION(multiply_reals, real, (x->real) * y.real)
SCALAR_FUNCTION(larger_real, real, y.real > x->real || isnan(y.real) ? y.real : x->real)
SCALAR_FUNCTION(smaller_real, real, y.real < x->real || isnan(y.real) ? y.real : x->real)
SCALAR_FUNCTION(add_integers, integer, (int64_t)((uint64_t)x->integer + (uint64_t)y.integer))
SCALAR_FUNCTION(multiply_integers, integer, (int64_t)((uint64_t)x->integer * (uint64_t)y.integer))
SCALAR_FUNCTION(larger_integer, integer, y.integer > x->integer ? y.integer : x->integer)
SCALAR_FUNCTION(smaller_integer, integer, y.integer < x->integer ? y.integer : x->integer)

scalar_function *iso_onnx_scalar_function(scalar_operation which, iso_dtype dtype) {
    static scalar_function *const functions[][2] = {{add_reals, add_integers},
                                                    {multiply_reals, multiply_integers},
                                                    {larger_real, larger_integer},
                                                    {smaller_real, smaller_integer}};
    return functions[which][dtype == ISO_I64];
}
