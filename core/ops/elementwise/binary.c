#include "ops/elementwise/binary.h"

#include "kernel_set.h"
#include "ops/elementwise/scalar.h"
#include "ops/walk.h"

#include <isotensor/arithmetic.h>

static bool is_comparison(formula f) { return f >= FORMULA_LESS && f <= FORMULA_NOT_EQUAL; }

/* Whether both are i64, or both f64. */
static bool are_wide(const iso_tensor *a, const iso_tensor *b) {
    return a->dtype == b->dtype && a->dtype != ISO_F32;
}

/* Sums and products wrap. */
static int64_t of_integers(formula f, int64_t a, int64_t b) {
    switch (f) {
    case FORMULA_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case FORMULA_SUB: return (int64_t)((uint64_t)a - (uint64_t)b);
    case FORMULA_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
    case FORMULA_MAXIMUM: return a > b ? a : b;
    case FORMULA_MINIMUM: return a < b ? a : b;
    case FORMULA_LESS: return a < b;
    case FORMULA_LESS_EQUAL: return a <= b;
    case FORMULA_GREATER: return a > b;
    case FORMULA_GREATER_EQUAL: return a >= b;
    case FORMULA_EQUAL: return a == b;
    default: return a != b;
    }
}

static double of_reals(formula f, scalar a, scalar b) {
    switch (f) {
    case FORMULA_ADD: return a.real + b.real;
    case FORMULA_SUB: return a.real - b.real;
    case FORMULA_MUL: return a.real * b.real;
    case FORMULA_DIV: return a.real / b.real;
    case FORMULA_MAXIMUM: return larger_real(a.real, b.real);
    case FORMULA_MINIMUM: return smaller_real(a.real, b.real);
    case FORMULA_POW: return iso_real_power(a.real, b.real);
    case FORMULA_LESS: return a.real < b.real;
    case FORMULA_LESS_EQUAL: return a.real <= b.real;
    case FORMULA_GREATER: return a.real > b.real;
    case FORMULA_GREATER_EQUAL: return a.real >= b.real;
    case FORMULA_EQUAL: return a.real == b.real;
    default: return a.real != b.real;
    }
}

/* For i64 and f64, which have no vector kernels. */
static void combine_wide(const call *c, const area *t, const void *job) {
    formula f = *(const formula *)job;
    bool are_real = c->in[1]->dtype == ISO_F64;
    for (ptrdiff_t r = 0; r < t->rows; r++)
        for (ptrdiff_t i = 0; i < t->columns; i++) {
            scalar x = *scalar_in(t->at[2], r, i);
            if (f == FORMULA_SELECT)
                x = *f32_at(t->at[1], r, i) != 0 ? x : *scalar_in(t->at[3], r, i);
            else if (are_real)
                x.real = of_reals(f, *scalar_in(t->at[1], r, i), x);
            else
                x.integer = of_integers(f, *i64_at(t->at[1], r, i), x.integer);
            /* A comparison's 0 has no bit set, in either type. */
            if (c->out.dtype == ISO_F32)
                *f32_at(t->at[0], r, i) = (float)(x.integer != 0);
            else
                *scalar_in(t->at[0], r, i) = x;
        }
}

static void combine_floats(const call *c, const area *t, const void *job) {
    c->kernels->element->combine(*(const formula *)job, t->at, t->rows, t->columns);
}

void iso_combine(const call *c, formula f, const iso_tensor *const *operands) {
    iso_walk(c,
             (walk){{&c->out, operands[0], operands[1], f >= FORMULA_SELECT ? operands[2] : NULL},
                    operands[1]->dtype == ISO_F32 ? combine_floats : combine_wide,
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
    iso_combine(c, formula_of(c->operation), c->in);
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

static iso_problem *select_elements(const call *c) {
    iso_combine(c, FORMULA_SELECT, c->in);
    return NULL;
}

const operation iso_select_op = {"select", .rule = select_rule, .compute = select_elements,
                                 .writes_slices = true, .keeps_f64 = OPERAND(1) | OPERAND(2)};

iso_tensor *iso_select(iso_tensor *mask, iso_tensor *yes, iso_tensor *no) {
    return iso_operate(&iso_select_op, NULL, ISO_TENSORS(mask, yes, no));
}
