#include "ops/elementwise/binary.h"

#include "kernel_set.h"
#include "ops/elementwise/typed.h"
#include "ops/walk.h"

#include <isotensor/arithmetic.h>

/* Whether both are i64, or both f64. */
static bool are_wide(const iso_tensor *a, const iso_tensor *b) {
    return a->dtype == b->dtype && a->dtype != ISO_F32;
}

static void combine_floats(const call *c, const area *t, const void *job) {
    c->kernels->element->combine(*(const formula *)job, t->at, t->rows, t->columns);
}

static void combine(const call *c, formula f) {
    iso_walk(c, (walk){{&c->out, c->in[0], c->in[1], f >= FORMULA_SELECT ? c->in[2] : NULL},
                       combine_floats,
                       &f,
                       .cost = f == FORMULA_POW ? 32 : 1});
}

static iso_problem *binary_rule(call *c) {
    formula f = formula_of(c->operation);
    bool needs_reals = f == FORMULA_DIV || f == FORMULA_POW;
    if (!are_wide(c->in[0], c->in[1]) || (needs_reals && c->in[0]->dtype == ISO_I64))
        c->needs_f32 = OPERAND(0) | OPERAND(1);
    else if (!is_comparison(f))
        c->out.dtype = c->in[0]->dtype;
    return iso_element_wise_rule(c);
}

static iso_problem *combine_two(const call *c) {
    const formula f = formula_of(c->operation);
    typed_params p = {NULL, f, c->in[0]->dtype};
    if (p.type == ISO_F64 && f == FORMULA_POW) p.function = iso_real_power;
    if (p.type == ISO_F64 && (f == FORMULA_MAXIMUM || f == FORMULA_MINIMUM))
        p.function = iso_scalar_function(f == FORMULA_MAXIMUM ? SCALAR_MAX : SCALAR_MIN, ISO_F64);
    if (p.type != ISO_F32) return iso_compute_typed(c, p);
    combine(c, f);
    return NULL;
}

#define BINARY(formula, name)                                                                      \
    [formula] = {name, .rule = binary_rule, .compute = combine_two, .writes_slices = true,         \
                 .keeps_f64 = ALL_OPERANDS}

const operation iso_binary_ops[] = {
    BINARY(FORMULA_ADD, "add"),
    BINARY(FORMULA_SUB, "sub"),
    BINARY(FORMULA_MUL, "mul"),
    BINARY(FORMULA_DIV, "div"),
    BINARY(FORMULA_MAXIMUM, "maximum"),
    BINARY(FORMULA_MINIMUM, "minimum"),
    BINARY(FORMULA_POW, "pow"),
    BINARY(FORMULA_LESS, "less"),
    BINARY(FORMULA_LESS_EQUAL, "less_equal"),
    BINARY(FORMULA_GREATER, "greater"),
    BINARY(FORMULA_GREATER_EQUAL, "greater_equal"),
    BINARY(FORMULA_EQUAL, "equal"),
    BINARY(FORMULA_NOT_EQUAL, "not_equal"),
};

static iso_tensor *binary(formula f, iso_tensor *a, iso_tensor *b) {
    return iso_operate(&iso_binary_ops[f], NULL, ISO_TENSORS(a, b));
}

static iso_tensor *with_scalar(formula f, iso_tensor *t, float value) {
    return binary(f, t, iso_full((iso_dims){0}, value));
}

iso_tensor *iso_add(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_ADD, a, b); }
iso_tensor *iso_sub(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_SUB, a, b); }
iso_tensor *iso_mul(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_MUL, a, b); }
iso_tensor *iso_div(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_DIV, a, b); }
iso_tensor *iso_maximum(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_MAXIMUM, a, b); }
iso_tensor *iso_minimum(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_MINIMUM, a, b); }
iso_tensor *iso_pow(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_POW, a, b); }
iso_tensor *iso_less(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_LESS, a, b); }
iso_tensor *iso_less_equal(iso_tensor *a, iso_tensor *b) {
    return binary(FORMULA_LESS_EQUAL, a, b);
}
iso_tensor *iso_greater(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_GREATER, a, b); }
iso_tensor *iso_greater_equal(iso_tensor *a, iso_tensor *b) {
    return binary(FORMULA_GREATER_EQUAL, a, b);
}
iso_tensor *iso_equal(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_EQUAL, a, b); }
iso_tensor *iso_not_equal(iso_tensor *a, iso_tensor *b) { return binary(FORMULA_NOT_EQUAL, a, b); }

iso_tensor *iso_add_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_ADD, t, value);
}
iso_tensor *iso_sub_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_SUB, t, value);
}
iso_tensor *iso_mul_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_MUL, t, value);
}
iso_tensor *iso_div_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_DIV, t, value);
}
iso_tensor *iso_less_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_LESS, t, value);
}
iso_tensor *iso_less_equal_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_LESS_EQUAL, t, value);
}
iso_tensor *iso_greater_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_GREATER, t, value);
}
iso_tensor *iso_greater_equal_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_GREATER_EQUAL, t, value);
}
iso_tensor *iso_equal_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_EQUAL, t, value);
}
iso_tensor *iso_not_equal_scalar(iso_tensor *t, float value) {
    return with_scalar(FORMULA_NOT_EQUAL, t, value);
}

static iso_problem *select_rule(call *c) {
    c->needs_f32 = OPERAND(0);
    if (are_wide(c->in[1], c->in[2]))
        c->out.dtype = c->in[1]->dtype;
    else
        c->needs_f32 |= OPERAND(1) | OPERAND(2);
    return iso_element_wise_rule(c);
}

static void select_wide(const call *c, const area *t, const void *job) {
    (void)c, (void)job;
    for (ptrdiff_t r = 0; r < t->rows; r++)
        for (ptrdiff_t i = 0; i < t->columns; i++)
            *scalar_in(t->at[0], r, i) =
                *scalar_in(t->at[2 + (*f32_at(t->at[1], r, i) == 0)], r, i);
}

static iso_problem *select_elements(const call *c) {
    if (c->out.dtype == ISO_F32)
        combine(c, FORMULA_SELECT);
    else
        iso_walk(c, (walk){{&c->out, c->in[0], c->in[1], c->in[2]}, .visit = select_wide});
    return NULL;
}

const operation iso_select_op = {"select", .rule = select_rule, .compute = select_elements,
                                 .writes_slices = true, .keeps_f64 = OPERAND(1) | OPERAND(2)};

iso_tensor *iso_select(iso_tensor *mask, iso_tensor *yes, iso_tensor *no) {
    return iso_operate(&iso_select_op, NULL, ISO_TENSORS(mask, yes, no));
}
