#include "ops/elementwise/scalar.h"

static iso_problem *combine_rule(call *c) {
    c->out.dtype = c->in[0]->dtype;
    if (iso_broadcast_shapes(&c->in[0]->shape, &c->in[1]->shape, &c->out.shape)) return NULL;
    return iso_refuse(c, ISO_SHAPE_MISMATCH, "shapes %s and %s do not broadcast",
                      iso_dims_text(c->in[0]->shape).text, iso_dims_text(c->in[1]->shape).text);
}

static iso_problem *combine(const call *c) {
    scalar_function *function = *(scalar_function *const *)c->params;
    const iso_dims *shape = &c->out.shape;
    const int last = shape->rank ? shape->rank - 1 : 0;
    const ptrdiff_t length = iso_extent_product(shape, last, shape->rank);
    ptrdiff_t strides[2][ISO_MAX_RANK] = {{0}};
    for (int i = 0; i < 2; i++) iso_broadcast_strides(c->in[i], shape, strides[i]);

    for (ptrdiff_t row = 0, rows = shape_count(shape) / length; row < rows; row++) {
        const ptrdiff_t a = iso_offset_of(shape, strides[0], last, row);
        const ptrdiff_t b = iso_offset_of(shape, strides[1], last, row);
        for (ptrdiff_t i = 0; i < length; i++) {
            scalar x = load_scalar(c->in[0], a + i * strides[0][last]);
            const char *fault = function(&x, load_scalar(c->in[1], b + i * strides[1][last]));
            if (fault) return iso_refuse(c, ISO_INVALID_ARGUMENT, "%s", fault);
            store_scalar(&c->out, row * length + i, x);
        }
    }
    return NULL;
}

static const operation combine_op = {"elementwise", sizeof(scalar_function *), .rule = combine_rule,
                                     .compute = combine, .any_type = ALL_OPERANDS};

iso_tensor *iso_combine_scalars(iso_tensor *a, iso_tensor *b, scalar_function *function) {
    return iso_operate(&combine_op, (const void *)&function, ISO_TENSORS(a, b));
}

const char *iso_integer_quotient(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1 ? (int64_t)(0 - (uint64_t)x->integer) : x->integer / y.integer;
    return NULL;
}

const char *iso_truncated_remainder(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1 ? 0 : x->integer % y.integer;
    return NULL;
}

const char *iso_floored_remainder(scalar *x, scalar y) {
    const char *fault = iso_truncated_remainder(x, y);
    if (!fault && x->integer && (x->integer < 0) != (y.integer < 0)) x->integer += y.integer;
    return fault;
}

const char *iso_real_remainder(scalar *x, scalar y) {
    x->real = fmod(x->real, y.real);
    return NULL;
}

const char *iso_integer_power(scalar *x, scalar y) {
    if (y.integer < 0 && x->integer == 0) return "integer division by zero";
    /* A negative power truncates to 0, unless the base is 1 or -1. */
    uint64_t result = y.integer >= 0 || x->integer == 1 || x->integer == -1;
    uint64_t base = (uint64_t)x->integer;
    for (uint64_t bits = (uint64_t)y.integer; bits; bits >>= 1, base *= base)
        if (bits & 1) result *= base;
    x->integer = (int64_t)result;
    return NULL;
}

/* Each bit of the exponent stands for a factor: x squared so many times, or rooted so many. */
double iso_real_power(double x, double y) {
    if (isnan(y)) return x == 1 ? 1 : y;
    /* From 2^63 on, every power is 0, 1 or infinite. */
    const double magnitude = fabs(y) < 0x1p63 ? fabs(y) : 0x1p63;
    double fraction = magnitude - floor(magnitude), result = 1;
    if (fraction > 0 && (x == 0 || isinf(x))) x = fabs(x);
    double factor = x;
    for (uint64_t bits = (uint64_t)magnitude; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    for (factor = x; fraction > 0;) {
        factor = sqrt(factor);
        fraction *= 2;
        if (fraction >= 1) result *= factor, fraction -= 1;
    }
    return y < 0 ? 1 / result : result;
}

#define SCALAR_FUNCTION(name, member, result)                                                      \
    static const char *name(scalar *x, scalar y) {                                                 \
        x->member = (result);                                                                      \
        return NULL;                                                                               \
    }

SCALAR_FUNCTION(add_reals, real, x->real + y.real)
SCALAR_FUNCTION(multiply_reals, real, (x->real) * y.real)
SCALAR_FUNCTION(keep_larger_real, real, larger_real(x->real, y.real))
SCALAR_FUNCTION(keep_smaller_real, real, smaller_real(x->real, y.real))
SCALAR_FUNCTION(add_integers, integer, (int64_t)((uint64_t)x->integer + (uint64_t)y.integer))
SCALAR_FUNCTION(multiply_integers, integer, (int64_t)((uint64_t)x->integer * (uint64_t)y.integer))
SCALAR_FUNCTION(keep_larger_integer, integer, y.integer > x->integer ? y.integer : x->integer)
SCALAR_FUNCTION(keep_smaller_integer, integer, y.integer < x->integer ? y.integer : x->integer)

scalar_function *iso_scalar_function(scalar_operation which, iso_dtype dtype) {
    static scalar_function *const functions[][2] = {{add_reals, add_integers},
                                                    {multiply_reals, multiply_integers},
                                                    {keep_larger_real, keep_larger_integer},
                                                    {keep_smaller_real, keep_smaller_integer}};
    return functions[which][!is_float_type(dtype)];
}
