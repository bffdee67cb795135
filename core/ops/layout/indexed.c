#include "ops/layout/indexed.h"

#include "ops/elementwise/scalar.h"

#include <string.h>

static iso_problem *mismatch(const call *c) {
    return iso_refuse(c, ISO_SHAPE_MISMATCH, "indices %s do not suit data %s",
                      iso_dims_text(c->in[1]->shape).text, iso_dims_text(c->in[0]->shape).text);
}

static void take_row_major(call *c) {
    c->out.dtype = c->in[0]->dtype;
    for (int i = 0; i < c->count; i++) c->needs_layout[i] = ROW_MAJOR;
}

/* Index number `item`, as a position along an axis of the data. */
static iso_problem *read_index(const call *c, ptrdiff_t item, int axis, ptrdiff_t *position) {
    const int64_t index = load_scalar(c->in[1], item).integer, extent = c->in[0]->shape.at[axis];
    if (index < -extent || index >= extent)
        return iso_refuse(c, ISO_INDEX_OUT_OF_BOUNDS, "index %lld is outside axis %d of %s",
                          (long long)index, axis, iso_dims_text(c->in[0]->shape).text);
    *position = (ptrdiff_t)(index < 0 ? index + extent : index);
    return NULL;
}

static iso_problem *elements_rule(call *c) {
    const iso_dims *data = &c->in[0]->shape, *indices = &c->in[1]->shape;
    if (indices->rank != data->rank) return mismatch(c);
    for (int i = 0; i < data->rank; i++)
        if (i != *(const int *)c->params && indices->at[i] > data->at[i]) return mismatch(c);
    take_row_major(c);
    c->out.shape = *indices;
    return NULL;
}

static iso_problem *gather_elements(const call *c) {
    const int axis = *(const int *)c->params;
    const iso_tensor *data = c->in[0];
    ptrdiff_t strides[ISO_MAX_RANK];
    memcpy(strides, data->strides, sizeof strides);
    strides[axis] = 0;
    for (ptrdiff_t i = 0, count = shape_count(&c->out.shape); i < count; i++) {
        ptrdiff_t position = 0;
        iso_problem *problem = read_index(c, i, axis, &position);
        if (problem) return problem;
        const ptrdiff_t line = iso_offset_of(&c->out.shape, strides, data->shape.rank, i);
        store_scalar(&c->out, i, load_scalar(data, line + position * data->strides[axis]));
    }
    return NULL;
}

static iso_problem *tuples_rule(call *c) {
    const iso_dims *data = &c->in[0]->shape, *indices = &c->in[1]->shape;
    const int batch_dims = ((const tuple_params *)c->params)->batch_dims;
    if (batch_dims < 0 || batch_dims >= indices->rank) return mismatch(c);
    const int64_t end = batch_dims + indices->at[indices->rank - 1];
    if (end > data->rank || indices->rank - 1 + data->rank - end > ISO_MAX_RANK) return mismatch(c);
    for (int i = 0; i < batch_dims; i++)
        if (indices->at[i] != data->at[i]) return mismatch(c);

    iso_dims blocks = *indices;
    blocks.rank--;
    for (int i = (int)end; i < data->rank; i++) blocks.at[blocks.rank++] = data->at[i];
    const bool scatters = c->count == 3;
    if (scatters && !iso_same_dims(&blocks, &c->in[2]->shape))
        return iso_refuse(c, ISO_SHAPE_MISMATCH, "the updates are %s, but must be %s",
                          iso_dims_text(c->in[2]->shape).text, iso_dims_text(blocks).text);
    take_row_major(c);
    c->out.shape = scatters ? *data : blocks;
    if (scatters) c->may_overwrite = OPERAND(0);
    return NULL;
}

static void scatter_block(const call *c, ptrdiff_t to, ptrdiff_t from, ptrdiff_t size) {
    const int reduction = ((const tuple_params *)c->params)->reduction;
    for (ptrdiff_t i = 0; i < size; i++) {
        const scalar update = load_scalar(c->in[2], from + i);
        scalar x = reduction ? load_scalar(&c->out, to + i) : update;
        if (reduction) iso_scalar_function(reduction - 1, c->out.dtype)(&x, update);
        store_scalar(&c->out, to + i, x);
    }
}

static iso_problem *visit_blocks(const call *c) {
    const iso_tensor *data = c->in[0];
    const iso_dims *indices = &c->in[1]->shape;
    const int batch_dims = ((const tuple_params *)c->params)->batch_dims;
    const int last = indices->rank - 1, length = (int)indices->at[last];
    const ptrdiff_t size = iso_extent_product(&data->shape, batch_dims + length, data->shape.rank);
    const ptrdiff_t per_batch = iso_extent_product(indices, batch_dims, last);
    const ptrdiff_t bytes = size * dtype_size(data->dtype);
    const bool scatters = c->count == 3;
    if (scatters && c->out.data != data->data)
        memcpy(c->out.data, data->data, (size_t)byte_count(data));

    for (ptrdiff_t tuple = 0, count = iso_extent_product(indices, 0, last); tuple < count;
         tuple++) {
        ptrdiff_t block = tuple / per_batch;
        for (int i = 0; i < length; i++) {
            ptrdiff_t position = 0;
            iso_problem *problem = read_index(c, tuple * length + i, batch_dims + i, &position);
            if (problem) return problem;
            block = block * (ptrdiff_t)data->shape.at[batch_dims + i] + position;
        }
        if (scatters)
            scatter_block(c, block * size, tuple * size, size);
        else
            memcpy((char *)c->out.data + tuple * bytes, (char *)data->data + block * bytes,
                   (size_t)bytes);
    }
    return NULL;
}

const operation iso_gather_elements_op = {"gather_elements", sizeof(int), .rule = elements_rule,
                                          .compute = gather_elements, .any_type = OPERAND(0)};
const operation iso_gather_nd_op = {"gather_nd", sizeof(tuple_params), .rule = tuples_rule,
                                    .compute = visit_blocks, .any_type = OPERAND(0)};
const operation iso_scatter_nd_op = {"scatter_nd", sizeof(tuple_params), .rule = tuples_rule,
                                     .compute = visit_blocks, .any_type = OPERAND(0) | OPERAND(2)};
