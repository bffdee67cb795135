/* Operators that read or write at the indices in a tensor. Operands: data, indices, updates. */
#include "onnx/lower/quantized.h"
#include "ops/layout/indexed.h"

static iso_tensor *gather(lowering *l) {
    const int axis = iso_node_axis(l, 0, operand_shape(l, 0).rank);
    if (l->problem) return NULL;
    if (variant_of(l)) return iso_gather_elements(stored_operand(l, 0), operand(l, 1), axis);
    iso_tensor *picked = iso_onnx_gather_quantized(l, axis);
    return picked ? picked : iso_gather(stored_operand(l, 0), operand(l, 1), axis);
}

static void check_gather_nd(lowering *l) {
    if ((uint64_t)int_attribute(l, BATCH_DIMS, 0) >= ISO_MAX_RANK)
        iso_node_refuse(l, ISO_INVALID_ARGUMENT, "batch_dims must be 0 to %d", ISO_MAX_RANK - 1);
}

static iso_tensor *gather_nd(lowering *l) {
    const tuple_params p = {(int)int_attribute(l, BATCH_DIMS, 0), 0};
    return iso_operate(&iso_gather_nd_op, &p, ISO_TENSORS(stored_operand(l, 0), operand(l, 1)));
}

static iso_tensor *scatter_nd(lowering *l) {
    const tuple_params p = {0, (int)int_attribute(l, SCATTER_REDUCTION, 0)};
    iso_tensor *result = iso_operate(&iso_scatter_nd_op, &p,
                                     ISO_TENSORS(operand(l, 0), operand(l, 1), operand(l, 2)));
    return p.reduction && !is_float_type(operand_type(l, 0))
               ? iso_onnx_cast(result, operand_type(l, 0))
               : result;
}

const onnx_operator iso_onnx_indexing[] = {
    {"Gather", "TI>T", gather, .attributes = {AXIS}},
    {"GatherElements", "TI>T", gather, .attributes = {AXIS}, .variant = true},
    {"GatherND", "TI>T", gather_nd, .attributes = {BATCH_DIMS}, .check = check_gather_nd},
    {"ScatterND", "TIT>T", scatter_nd, .attributes = {SCATTER_REDUCTION}},
    {0},
};
