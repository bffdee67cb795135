/* A row is taken a block at a time. An operand that does not lie as the kernel reads it is
 * converted on the way, in L1, so nothing is ever widened as a whole. */
#include "ops/elementwise/typed.h"

#include "kernel_set.h"
#include "ops/copy.h"
#include "ops/walk.h"

#include <stdatomic.h>
#include <string.h>

typedef struct typed_job {
    typed_params params;
    iso_dtype lane; /* what it computes in */
    _Atomic(const char *) *fault;
} typed_job;

static iso_dtype lane_for(typed_params p) {
    const element_type *type = type_of(p.type);
    if (type->kind == FLOAT_KIND) return ISO_F64;
    if (p.function) return ISO_I64;
    const bool ignores_sign = p.formula <= FORMULA_MUL || p.formula >= FORMULA_AND;
    const bool suits_bytes = type->size == 1 && p.formula < FORMULA_SHIFT_LEFT;
    if (suits_bytes && (ignores_sign || type->kind != SIGNED_KIND)) return ISO_U8;
    return type->size <= 4 && (ignores_sign || p.type != ISO_U32) ? ISO_I32 : ISO_I64;
}

/* Whether the kernel can use the row in place. Signs do not matter, since integers of one size have
 * the same bits once they have wrapped. */
static bool lies_as(iso_dtype lane, element_row row) {
    if (row.stride != 1 || has_4_bits(row.dtype)) return false;
    return dtype_size(row.dtype) == dtype_size(lane) &&
           is_float_type(row.dtype) == is_float_type(lane);
}

static void combine_block(const call *c, const typed_job *job, void *const *at, ptrdiff_t count) {
    if (!job->params.function) {
        c->kernels->typed->combine(job->params.formula, iso_stored_as(job->lane), at[0], at[1],
                                   at[2], round_up(count, TYPED_MULTIPLE));
        return;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        scalar x = ((const scalar *)at[1])[i];
        const char *fault = job->params.function(&x, ((const scalar *)at[2])[i]);
        if (fault) atomic_store(job->fault, fault);
        ((scalar *)at[0])[i] = x;
    }
}

static void combine_rows(const call *c, const area *given, const void *context) {
    const typed_job *job = context;
    const area t = with_long_rows(given);
    const iso_dtype types[] = {c->out.dtype, c->in[0]->dtype, c->in[1]->dtype};
    const ptrdiff_t size = dtype_size(job->lane);
    _Alignas(64) scalar blocks[3][TYPED_BLOCK];
    for (ptrdiff_t r = 0; r < t.rows; r++)
        for (ptrdiff_t done = 0; done < t.columns; done += TYPED_BLOCK) {
            const ptrdiff_t count = smaller(t.columns - done, TYPED_BLOCK);
            const ptrdiff_t padding = round_up(count, TYPED_MULTIPLE) - count;
            element_row rows[3];
            void *at[3];
            for (int i = 0; i < 3; i++) {
                rows[i] = rest_of(row_of(t.at[i], types[i], r), done);
                at[i] = !padding && lies_as(job->lane, rows[i]) ? rows[i].data : blocks[i];
                const bool is_still_there = done && !rows[i].stride;
                if (!i || at[i] != blocks[i] || is_still_there) continue;
                iso_convert_row(c, (element_row){job->lane, at[i], 1}, rows[i], count);
                memset((char *)at[i] + count * size, 0, (size_t)(padding * size));
            }
            combine_block(c, job, at, count);
            if (at[0] == blocks[0])
                iso_convert_row(c, rows[0], (element_row){job->lane, at[0], 1}, count);
        }
}

iso_problem *iso_compute_typed(const call *c, typed_params p) {
    _Atomic(const char *) fault = NULL;
    iso_walk(c, (walk){{&c->out, c->in[0], c->in[1]},
                       combine_rows,
                       &(typed_job){p, lane_for(p), &fault},
                       .cost = p.function ? 16 : 1});
    const char *cause = atomic_load(&fault);
    return cause ? iso_refuse(c, ISO_INVALID_ARGUMENT, "%s", cause) : NULL;
}

static iso_problem *typed_rule(call *c) {
    const typed_params *p = c->params;
    c->out.dtype = is_comparison(p->formula) ? ISO_BOOL : p->type;
    return iso_element_wise_rule(c);
}

static iso_problem *compute(const call *c) {
    return iso_compute_typed(c, *(const typed_params *)c->params);
}

const operation iso_typed_op = {"elementwise", sizeof(typed_params), .rule = typed_rule,
                                .compute = compute, .any_type = ALL_OPERANDS};

iso_tensor *iso_combine_typed(formula f, iso_dtype type, iso_tensor *a, iso_tensor *b) {
    return iso_operate(&iso_typed_op, &(typed_params){NULL, f, type}, ISO_TENSORS(a, b));
}

iso_tensor *iso_combine_scalars(iso_tensor *a, iso_tensor *b, scalar_function *function) {
    const typed_params p = {function, .type = iso_dtype_of(a)};
    return iso_operate(&iso_typed_op, &p, ISO_TENSORS(a, b));
}
