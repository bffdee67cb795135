/* Gathering at one constant index, which is how exporters write x[i], copies nothing. */
#include "graph/passes/pass.h"
#include "ops/layout/gather.h"

typedef struct pick_params {
    int64_t axis, index;
} pick_params;

static iso_problem *pick_rule(call *c) {
    const pick_params *p = c->params;
    const iso_tensor *t = c->in[0];
    for (int axis = 0; axis < t->shape.rank; axis++) {
        if (axis == p->axis) continue;
        c->out.strides[c->out.shape.rank] = t->strides[axis];
        c->out.shape.at[c->out.shape.rank++] = t->shape.at[axis];
    }
    c->is_view = true;
    c->view_offset = (ptrdiff_t)p->index * t->strides[p->axis];
    return NULL;
}

static const operation pick_op = {"gather", sizeof(pick_params), .rule = pick_rule,
                                  .any_type = OPERAND(0)};

void iso_gather_as_view(compiler *cx, int index) {
    int indices = iso_operand_of(cx, index, &iso_gather_op, 1);
    if (!iso_is_constant(cx, indices) || node_at(cx, indices)->value.shape.rank) return;
    int source = node_at(cx, index)->operands[0];
    pick_params p = {*(const int *)node_at(cx, index)->params,
                     *(const int64_t *)node_at(cx, indices)->value.data};
    int64_t extent = node_at(cx, source)->value.shape.at[p.axis];
    if (p.index < 0) p.index += extent;
    if (p.index >= 0 && p.index < extent) iso_rewrite(cx, index, &pick_op, &p, &source, 1);
}
