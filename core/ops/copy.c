#include "ops/copy.h"

#include "kernel_set.h"
#include "ops/walk.h"

static void copy_floats(const call *c, const tile *t, const void *job) {
    (void)job;
    c->kernels->element->copy(t->at, t->rows, t->columns);
}

/* `job` lists the two types, of which at least one is i64. */
static void copy_integers(const call *c, const tile *t, const void *job) {
    (void)c;
    const iso_dtype *types = job;
    grid to = t->at[0], from = t->at[1];
    for (ptrdiff_t r = 0; r < t->rows; r++)
        for (ptrdiff_t i = 0; i < t->columns; i++)
            if (types[0] == ISO_F32)
                *f32_at(to, r, i) = (float)*i64_at(from, r, i);
            else if (types[1] == ISO_F32)
                *i64_at(to, r, i) = truncated(*f32_at(from, r, i));
            else
                *i64_at(to, r, i) = *i64_at(from, r, i);
}

void iso_copy_elements(const call *c, const iso_tensor *to, const iso_tensor *from) {
    if (to->data == from->data && to->dtype == from->dtype && iso_same_layout(to, from)) return;
    iso_dtype types[] = {to->dtype, from->dtype};
    bool are_floats = to->dtype == ISO_F32 && from->dtype == ISO_F32;
    iso_walk(c, (walk){{to, from}, are_floats ? copy_floats : copy_integers, .job = types});
}

static iso_problem *copy_operand(const call *c) {
    iso_copy_elements(c, &c->out, c->in[0]);
    return NULL;
}

static iso_problem *relayout_rule(call *c) {
    layout wanted = *(const layout *)c->params;
    c->out = *c->in[0];
    c->is_view = iso_has_layout(c->in[0], wanted);
    c->has_strides = true;
    if (!c->is_view) iso_set_layout(&c->out, wanted);
    return NULL;
}

const operation iso_relayout_op = {"relayout", sizeof(layout), .rule = relayout_rule,
                                   .compute = copy_operand, .writes_slices = true};

iso_tensor *iso_row_major(iso_tensor *t) {
    return iso_operate(&iso_relayout_op, &(layout){ROW_MAJOR}, ISO_TENSORS(t));
}

static iso_problem *cast_rule(call *c) {
    iso_dtype dtype = *(const iso_dtype *)c->params;
    if (dtype != ISO_F32 && dtype != ISO_I64)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "there is no type %d", (int)dtype);
    c->out = *c->in[0];
    c->is_view = c->out.dtype == dtype;
    c->out.dtype = dtype;
    return c->is_view ? NULL : iso_element_wise_rule(c);
}

const operation iso_cast_op = {"cast", sizeof(iso_dtype), .rule = cast_rule,
                               .compute = copy_operand, .writes_slices = true};

iso_tensor *iso_cast(iso_tensor *t, iso_dtype dtype) {
    return iso_operate(&iso_cast_op, &dtype, ISO_TENSORS(t));
}
