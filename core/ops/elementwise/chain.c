#include "ops/elementwise/chain.h"

enum { LINK_BYTES = AREA_SIZE * sizeof(scalar), LINK_COST = 2 };

static bool is_walked(const iso_tensor *t) { return shape_count(&t->shape) != 1; }

static iso_problem *chain_rule(call *c) {
    const chain_params *p = c->params;
    int walked = 0;
    for (int i = 0; i < c->count; i++) walked += is_walked(c->in[i]);
    if (walked > MAX_LINK_OPERANDS) return iso_refuse(c, ISO_UNSUPPORTED, "too many operands");
    c->out.dtype = p->links[p->count - 1].dtype;
    c->worker_scratch_bytes = (ptrdiff_t)(p->count - 1) * LINK_BYTES;
    return iso_element_wise_rule(c);
}

static iso_tensor as_matrix(const area *t, grid g, iso_dtype dtype) {
    return (iso_tensor){.dtype = dtype,
                        .shape = ISO_DIMS(t->rows, t->columns),
                        .strides = {g.row, g.column},
                        .data = g.data};
}

static void compute_links(const call *c, const area *t, const void *job) {
    (void)job;
    const chain_params *p = c->params;
    iso_tensor values[MAX_OPERANDS + MAX_LINKS];
    for (int i = 0, walked = 1; i < c->count; i++) {
        const iso_tensor *in = c->in[i];
        values[i] =
            as_matrix(t, is_walked(in) ? t->at[walked++] : (grid){in->data, 0, 0}, in->dtype);
    }
    for (int n = 0; n < p->count; n++) {
        const chain_link *link = &p->links[n];
        const iso_tensor *in[MAX_LINK_OPERANDS];
        for (int i = 0; i < link->count; i++) in[i] = &values[link->operands[i]];
        float *scratch = (float *)scratch_of(c, t->worker) + n * (LINK_BYTES / sizeof(float));
        const grid result = n < p->count - 1 ? (grid){scratch, t->columns, 1} : t->at[0];
        values[MAX_OPERANDS + n] = as_matrix(t, result, link->dtype);
        const call part = {link->operation,          &link->params, in, link->count, c->kernels,
                           values[MAX_OPERANDS + n], .threads = 1};
        link->operation->compute(&part);
    }
}

static iso_problem *compute_chain(const call *c) {
    const chain_params *p = c->params;
    walk w = {{&c->out}, compute_links, .cost = (ptrdiff_t)p->count * LINK_COST};
    for (int i = 0, walked = 1; i < c->count; i++)
        if (is_walked(c->in[i])) w.tensors[walked++] = c->in[i];
    iso_walk(c, w);
    return NULL;
}

const operation iso_chain_op = {"elementwise chain",     sizeof(chain_params),
                                .rule = chain_rule,      .compute = compute_chain,
                                .writes_slices = true,   .any_type = ALL_OPERANDS,
                                .suits_any_length = true};
