#include "ops/elementwise/elementwise.h"

#include "kernel_set.h"
#include "ops/copy.h"
#include "ops/elementwise/quantize.h"
#include "ops/walk.h"

#include <stdatomic.h>

/* Per element, as iso_parallel_ranges counts. */
static ptrdiff_t cost_of(const instruction *step) {
    const formula f = step->formula.function;
    if (f == FORMULA_POW || !has_f32_kernel(f)) return 32;
    return arity_of(f) == 1 && f > FORMULA_LEAKY_RELU && f != FORMULA_CLAMP ? 8 : 1;
}

static void list_grids(const call *c, const area *t, typed_grid *at) {
    for (int i = 0; i <= c->count; i++)
        at[i] = (typed_grid){t->at[i], i ? c->in[i - 1]->dtype : c->out.dtype};
}

static void walk_operands(const call *c, walk w) {
    for (int i = 0; i <= c->count; i++) w.tensors[i] = i ? c->in[i - 1] : &c->out;
    iso_walk(c, w);
}

static iso_problem *formula_rule(call *c) {
    c->out.dtype = ((const instruction *)c->params)->result;
    return iso_element_wise_rule(c);
}

static void execute_in_area(const call *c, const area *t, const void *has_failed) {
    typed_grid at[MAX_WALKED];
    list_grids(c, t, at);
    if (!iso_execute_instruction(c->kernels, c->params, at, t->rows, t->columns))
        atomic_store((atomic_bool *)has_failed, true);
}

static iso_problem *compute_formula(const call *c) {
    atomic_bool has_failed = false;
    walk_operands(c, (walk){.visit = execute_in_area, &has_failed, cost_of(c->params)});
    return has_failed ? iso_refuse(c, ISO_INVALID_ARGUMENT, "integer division by zero") : NULL;
}

#define RECORD(name, text)                                                                         \
    {#text,                                                                                        \
     sizeof(instruction),                                                                          \
     .rule = formula_rule,                                                                         \
     .compute = compute_formula,                                                                   \
     .writes_slices = true,                                                                        \
     .any_type = ALL_OPERANDS},
const operation iso_formula_ops[] = {EACH_FORMULA(RECORD)};

iso_tensor *iso_compute_as(iso_dtype type, mapping m, iso_tensors operands) {
    const instruction step = {m, type, is_comparison(m.function) ? ISO_BOOL : type, {0}};
    bool is_traced = false;
    for (size_t i = 0; i < operands.count; i++)
        is_traced |= operands.at[i] && operands.at[i]->recorder;
    /* A trace gets its casts as nodes, so that passes and gradients meet one type. A u64 is cast
     * first too, because its value may not fit. */
    iso_tensor *in[3];
    bool has_cast = false;
    for (size_t i = 0; i < operands.count; i++) {
        const iso_dtype own = iso_dtype_of(in[i] = operands.at[i]);
        const bool is_mask = m.function == FORMULA_SELECT && !i;
        const iso_dtype wanted = is_mask && !(own == ISO_F32 && type == ISO_F32) ? ISO_BOOL : type;
        if (own == wanted || !(is_traced || is_mask || own == ISO_U64)) continue;
        in[i] = iso_promoted(iso_copy(in[i]), wanted);
        has_cast = true;
    }
    if (!has_cast) return iso_operate(&iso_formula_ops[m.function], &step, operands);
    for (size_t i = 0; i < operands.count; i++)
        if (in[i] == operands.at[i]) in[i] = iso_copy(in[i]);
    iso_free_all(operands);
    return iso_operate(&iso_formula_ops[m.function], &step, (iso_tensors){in, operands.count});
}

static iso_problem *expression_rule(call *c) {
    const expression *e = c->params;
    c->out.dtype = e->at[e->count - 1].result;
    c->worker_scratch_bytes = iso_expression_scratch_bytes(e);
    return iso_element_wise_rule(c);
}

static void evaluate_area(const call *c, const area *t, const void *job) {
    typed_grid at[MAX_WALKED];
    list_grids(c, t, at);
    iso_evaluate(c->kernels, job, at[0], at + 1, t->rows, t->columns, scratch_of(c, t->worker));
}

static void look_up_area(const call *c, const area *given, const void *table) {
    (void)c;
    const area t = with_long_rows(given);
    const ptrdiff_t to_column = t.at[0].column, from_column = t.at[1].column;
    for (ptrdiff_t r = 0; r < t.rows; r++) {
        uint8_t *to = row_of(t.at[0], ISO_U8, r).data;
        const uint8_t *from = row_of(t.at[1], ISO_U8, r).data;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < t.columns; i++)
            to[i * to_column] = ((const uint8_t *)table)[from[i * from_column]];
    }
}

/* A function from a byte to a byte, such as a quantized sigmoid, has only 256 results. Looking them
 * up is quicker than computing them, unless the function is cheap or the vectors are wide. */
static bool suits_table(const call *c, ptrdiff_t cost) {
    enum { FEWEST_ELEMENTS = 1024 };
    return c->count == 1 && is_byte_type(c->in[0]->dtype) && is_byte_type(c->out.dtype) &&
           4 * cost >= 3 * (ptrdiff_t)c->kernels->lanes &&
           shape_count(&c->out.shape) >= FEWEST_ELEMENTS;
}

static iso_problem *compute_expression(const call *c) {
    const expression *e = c->params;
    walk w = {.visit = evaluate_area, e};
    for (int i = 0; i < e->count; i++) w.cost += cost_of(&e->at[i]);
    _Alignas(64) uint8_t bytes[UINT8_MAX + 1], table[UINT8_MAX + 1];
    if (suits_table(c, w.cost)) {
        for (int i = 0; i <= UINT8_MAX; i++) bytes[i] = (uint8_t)i;
        iso_evaluate(c->kernels, e, (typed_grid){{(float *)table, 0, 1}, c->out.dtype},
                     &(typed_grid){{(float *)bytes, 0, 1}, c->in[0]->dtype}, 1, sizeof table,
                     scratch_of(c, 0));
        w = (walk){.visit = look_up_area, table, .cost = 4};
    }
    walk_operands(c, w);
    return NULL;
}

const operation iso_expression_op = {"expression",
                                     sizeof(expression),
                                     .rule = expression_rule,
                                     .compute = compute_expression,
                                     .writes_slices = true,
                                     .any_type = ALL_OPERANDS};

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
