#include "ops/copy.h"

#include "kernel_set.h"
#include "ops/walk.h"

static void copy_floats(const call *c, const area *t, const void *job) {
    (void)job;
    c->kernels->element->copy(t->at, t->rows, t->columns);
}

stored_as iso_stored_as(iso_dtype dtype) {
    static const uint8_t names[UINT4_TYPE + 1] = {
        [ISO_BOOL] = AS_BOOL, [ISO_U8] = AS_U8,     [ISO_I8] = AS_I8,
        [ISO_I32] = AS_I32,   [ISO_I64] = AS_I64,   [ISO_F32] = AS_F32,
        [ISO_F16] = AS_F16,   [ISO_BF16] = AS_BF16, [ISO_F64] = AS_F64};
    return (stored_as)names[dtype];
}

void iso_convert_row(const call *c, element_row to, element_row from, ptrdiff_t count) {
    while (count >= TYPED_MULTIPLE && to.dtype != from.dtype && to.stride == 1 &&
           from.stride == 1) {
        ptrdiff_t part = smaller(count, TYPED_BLOCK) & -TYPED_MULTIPLE;
        if (!c->kernels->typed->convert(to.data, iso_stored_as(to.dtype), from.data,
                                        iso_stored_as(from.dtype), part))
            break;
        to = rest_of(to, part);
        from = rest_of(from, part);
        count -= part;
    }
    if (count) iso_convert(to, from, count);
}

/* `job` lists the types of the target and the source. */
static void convert_rows(const call *c, const area *given, const void *job) {
    const iso_dtype *types = job;
    const area t = with_long_rows(given);
    for (ptrdiff_t r = 0; r < t.rows; r++)
        iso_convert_row(c, row_of(t.at[0], types[0], r), row_of(t.at[1], types[1], r), t.columns);
}

void iso_copy_elements(const call *c, const iso_tensor *to, const iso_tensor *from) {
    if (to->data == from->data && to->dtype == from->dtype && iso_same_layout(to, from)) return;
    iso_dtype types[] = {to->dtype, from->dtype};
    bool are_floats = to->dtype == ISO_F32 && from->dtype == ISO_F32;
    iso_walk(c, (walk){{to, from}, are_floats ? copy_floats : convert_rows, .job = types});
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

const operation iso_relayout_op = {"relayout",
                                   sizeof(layout),
                                   .rule = relayout_rule,
                                   .compute = copy_operand,
                                   .suits_any_length = true,
                                   .writes_slices = true,
                                   .any_type = OPERAND(0)};

iso_tensor *iso_row_major(iso_tensor *t) {
    return iso_operate(&iso_relayout_op, &(layout){ROW_MAJOR}, ISO_TENSORS(t));
}

static iso_problem *cast_rule(call *c) {
    iso_dtype dtype = *(const iso_dtype *)c->params;
    c->out = *c->in[0];
    c->is_view = c->out.dtype == dtype;
    c->out.dtype = dtype;
    if (c->is_view) return NULL;
    if (c->in[0]->dtype == ISO_U64) c->needs_layout[0] = ROW_MAJOR;
    return iso_element_wise_rule(c);
}

/* Integers are computed as i64, so a cast from or to u64 refuses values above INT64_MAX. */
static iso_problem *cast(const call *c) {
    const iso_tensor *t = c->in[0];
    iso_copy_elements(c, &c->out, t);
    if (t->dtype != ISO_U64 && c->out.dtype != ISO_U64) return NULL;
    return iso_check_u64(t->dtype == ISO_U64 ? t->data : c->out.data, shape_count(&t->shape));
}

const operation iso_cast_op = {"cast", sizeof(iso_dtype), .rule = cast_rule, .compute = cast,
                               .any_type = OPERAND(0)};

iso_tensor *iso_cast(iso_tensor *t, iso_dtype dtype) {
    if (is_dtype(dtype)) return iso_operate(&iso_cast_op, &dtype, ISO_TENSORS(t));
    return iso_abandon(ISO_TENSORS(t), iso_problem_new(ISO_INVALID_ARGUMENT,
                                                       "cast: there is no type %d", (int)dtype));
}
