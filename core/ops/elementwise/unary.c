#include "ops/elementwise/unary.h"

#include "kernel_set.h"
#include "ops/walk.h"

#include <math.h>

static iso_problem *unary_rule(call *c) {
    if (c->in[0]->dtype == ISO_F64)
        c->out.dtype = ISO_F64;
    else
        c->needs_f32 = OPERAND(0);
    return iso_element_wise_rule(c);
}

static double clamped(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* The functions whose answers IEEE 754 fixes. */
static double of_real(const mapping *m, double x) {
    switch (m->function) {
    case MAP_RELU: return x < 0 ? 0 : x;
    case MAP_RELU6: return clamped(x, 0, 6);
    case MAP_LEAKY_RELU: return x < 0 ? x * m->a : x;
    case MAP_CLAMP: return clamped(x, m->a, m->b);
    case MAP_SQRT: return sqrt(x);
    case MAP_NEG: return -x;
    case MAP_ABS: return fabs(x);
    case MAP_FLOOR: return floor(x);
    case MAP_CEIL: return ceil(x);
    case MAP_ROUND: return rint(x);
    default: return x;
    }
}

static void map_reals(const call *c, const area *t, const void *job) {
    (void)c;
    for (ptrdiff_t r = 0; r < t->rows; r++)
        for (ptrdiff_t i = 0; i < t->columns; i++)
            scalar_in(t->at[0], r, i)->real = of_real(job, scalar_in(t->at[1], r, i)->real);
}

static void map_area(const call *c, const area *t, const void *job) {
    c->kernels->element->map(job, t->at, t->rows, t->columns);
}

static iso_problem *map_elements(const call *c) {
    const mapping *m = c->params;
    bool is_cheap = m->function <= MAP_LEAKY_RELU || m->function == MAP_CLAMP;
    iso_walk(c, (walk){{&c->out, c->in[0]},
                       c->out.dtype == ISO_F64 ? map_reals : map_area,
                       m,
                       .cost = is_cheap ? 1 : 8});
    return NULL;
}

#define RECORD(function, name, f64_operands)                                                       \
    [function] = {name,                                                                            \
                  sizeof(mapping),                                                                 \
                  .rule = unary_rule,                                                              \
                  .compute = map_elements,                                                         \
                  .writes_slices = true,                                                           \
                  .keeps_f64 = (f64_operands)}
#define UNARY(function, name) RECORD(function, name, 0)
#define EXACT(function, name) RECORD(function, name, OPERAND(0))

const operation iso_unary_ops[] = {
    EXACT(MAP_IDENTITY, "activate"),
    EXACT(MAP_RELU, "relu"),
    EXACT(MAP_RELU6, "relu6"),
    EXACT(MAP_LEAKY_RELU, "leaky_relu"),
    UNARY(MAP_SIGMOID, "sigmoid"),
    UNARY(MAP_SILU, "silu"),
    UNARY(MAP_TANH, "tanh"),
    UNARY(MAP_HARD_SIGMOID, "hard_sigmoid"),
    UNARY(MAP_HARD_SWISH, "hard_swish"),
    UNARY(MAP_GELU, "gelu"),
    UNARY(MAP_GELU_TANH, "gelu_tanh"),
    EXACT(MAP_CLAMP, "clamp"),
    UNARY(MAP_EXP, "exp"),
    UNARY(MAP_LOG, "log"),
    EXACT(MAP_SQRT, "sqrt"),
    EXACT(MAP_NEG, "neg"),
    EXACT(MAP_ABS, "abs"),
    UNARY(MAP_ERF, "erf"),
    UNARY(MAP_SIN, "sin"),
    UNARY(MAP_COS, "cos"),
    EXACT(MAP_FLOOR, "floor"),
    EXACT(MAP_CEIL, "ceil"),
    EXACT(MAP_ROUND, "round"),
    UNARY(MAP_SOFTPLUS, "softplus"),
    UNARY(MAP_EXPM1, "expm1"),
};

iso_tensor *iso_map(iso_tensor *t, mapping m) {
    return iso_operate(&iso_unary_ops[m.function], &m, ISO_TENSORS(t));
}

static iso_tensor *plain(iso_tensor *t, map_function function) {
    return iso_map(t, (mapping){.function = function});
}

iso_tensor *iso_exp(iso_tensor *t) { return plain(t, MAP_EXP); }
iso_tensor *iso_log(iso_tensor *t) { return plain(t, MAP_LOG); }
iso_tensor *iso_sqrt(iso_tensor *t) { return plain(t, MAP_SQRT); }
iso_tensor *iso_erf(iso_tensor *t) { return plain(t, MAP_ERF); }
iso_tensor *iso_sin(iso_tensor *t) { return plain(t, MAP_SIN); }
iso_tensor *iso_cos(iso_tensor *t) { return plain(t, MAP_COS); }
iso_tensor *iso_relu(iso_tensor *t) { return plain(t, MAP_RELU); }
iso_tensor *iso_relu6(iso_tensor *t) { return plain(t, MAP_RELU6); }
iso_tensor *iso_sigmoid(iso_tensor *t) { return plain(t, MAP_SIGMOID); }
iso_tensor *iso_silu(iso_tensor *t) { return plain(t, MAP_SILU); }
iso_tensor *iso_tanh(iso_tensor *t) { return plain(t, MAP_TANH); }
iso_tensor *iso_hard_sigmoid(iso_tensor *t) { return plain(t, MAP_HARD_SIGMOID); }
iso_tensor *iso_hard_swish(iso_tensor *t) { return plain(t, MAP_HARD_SWISH); }
iso_tensor *iso_gelu(iso_tensor *t) { return plain(t, MAP_GELU); }
iso_tensor *iso_gelu_tanh(iso_tensor *t) { return plain(t, MAP_GELU_TANH); }

iso_tensor *iso_neg(iso_tensor *t) {
    if (!computes_in_i64(t)) return plain(t, MAP_NEG);
    return iso_sub(iso_from_list_i64(ISO_DIMS(), &(int64_t){0}, 1), t);
}

iso_tensor *iso_abs(iso_tensor *t) {
    if (!computes_in_i64(t)) return plain(t, MAP_ABS);
    iso_tensor *negated = iso_neg(iso_copy(t));
    return iso_maximum(t, negated);
}

static iso_tensor *to_whole(iso_tensor *t, map_function function) {
    return computes_in_i64(t) ? iso_cast(t, ISO_I64) : plain(t, function);
}

iso_tensor *iso_floor(iso_tensor *t) { return to_whole(t, MAP_FLOOR); }
iso_tensor *iso_ceil(iso_tensor *t) { return to_whole(t, MAP_CEIL); }
iso_tensor *iso_round(iso_tensor *t) { return to_whole(t, MAP_ROUND); }

iso_tensor *iso_leaky_relu(iso_tensor *t, float slope) {
    return iso_map(t, (mapping){MAP_LEAKY_RELU, slope, 0});
}

iso_tensor *iso_clamp(iso_tensor *t, float low, float high) {
    /* A NaN bound gives NaN everywhere, as in NumPy and PyTorch. */
    if (low != low || high != high) return iso_add_scalar(t, low + high);
    return iso_map(t, (mapping){MAP_CLAMP, low, high});
}

iso_tensor *iso_activate(iso_tensor *t, iso_activation activation) {
    if ((unsigned)activation.kind <= ISO_ACTIVATION_GELU_TANH)
        return iso_map(t, (mapping){(map_function)activation.kind, activation.parameter, 0});
    return iso_abandon(ISO_TENSORS(t),
                       iso_problem_new(ISO_INVALID_ARGUMENT, "activate: there is no activation %d",
                                       (int)activation.kind));
}

static iso_problem *apply_rule(call *c) {
    const apply_params *p = c->params;
    if (!p->function && !p->indexed)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "the function is NULL");
    c->out.shape = c->in[0]->shape;
    c->needs_f32 = c->may_overwrite = OPERAND(0);
    c->needs_layout[0] = ROW_MAJOR;
    return NULL;
}

static iso_problem *apply_function(const call *c) {
    const apply_params *p = c->params;
    const float *from = c->in[0]->data;
    float *to = c->out.data;
    ptrdiff_t count = shape_count(&c->out.shape);
    for (ptrdiff_t i = 0; i < count; i++)
        to[i] = p->function ? p->function(from[i], p->user) : p->indexed(i, from[i], p->user);
    return NULL;
}

const operation iso_apply_op = {"apply", sizeof(apply_params), .rule = apply_rule,
                                .compute = apply_function};

iso_tensor *iso_apply(iso_tensor *t, iso_function function, void *user) {
    return iso_operate(&iso_apply_op, &(apply_params){function, NULL, user}, ISO_TENSORS(t));
}

iso_tensor *iso_apply_indexed(iso_tensor *t, iso_indexed_function function, void *user) {
    return iso_operate(&iso_apply_op, &(apply_params){NULL, function, user}, ISO_TENSORS(t));
}
