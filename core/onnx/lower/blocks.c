/* ONNX Runtime's operators on weights that are quantized in blocks, with a scale for each. */
#include "onnx/lower/lowering.h"
#include "ops/layout/codes.h"
#include "ops/product/block_matmul.h"
#include "ops/product/pack_narrow.h"

enum { SHORTEST_BLOCK = 16, LONGEST_BLOCK = 1 << 30, INTEGER_ACCURACY = 4 };

static int32_t bits_of(lowering *l) {
    const int64_t bits = int_attribute(l, CODE_BITS, 4);
    if (bits != 4 && bits != 8)
        iso_node_refuse(l, ISO_UNSUPPORTED, "unsupported bits %lld: it must be 4 or 8",
                        (long long)bits);
    return bits == 8 ? 8 : 4;
}

static int32_t block_of(lowering *l, int64_t otherwise) {
    const int64_t block = int_attribute(l, QUANTIZED_BLOCK, otherwise);
    if (block >= SHORTEST_BLOCK && block <= LONGEST_BLOCK && !(block & (block - 1)))
        return (int32_t)block;
    iso_node_refuse(l, ISO_BAD_FORMAT, "block_size %lld is not a power of two from 16 to 2^30",
                    (long long)block);
    return SHORTEST_BLOCK;
}

static bool check_shape(lowering *l, const char *what, iso_dims actual, iso_dims wanted) {
    if (!iso_same_dims(&actual, &wanted))
        iso_node_refuse(l, ISO_SHAPE_MISMATCH, "the %s have shape %s, but must have %s", what,
                        iso_dims_text(actual).text, iso_dims_text(wanted).text);
    return !l->problem;
}

/* An operand with a row for each column of the product, packed. Older tools flatten it. */
static iso_tensor *packed_rows(lowering *l, int index, const char *what, iso_dims wanted) {
    const iso_dims actual = operand_shape(l, index);
    const int64_t count = iso_count(iso_node_peek(l, index)),
                  row = wanted.at[1] * (wanted.rank == 3 ? wanted.at[2] : 1);
    const bool fits =
        count == wanted.at[0] * row && (actual.rank == 1 || actual.at[0] == wanted.at[0]);
    if (l->problem || (!fits && !check_shape(l, what, actual, wanted))) return NULL;
    iso_tensor *t = stored_operand(l, index);
    /* A value's tensor may have any type that holds it, and the packed type tells what it is. */
    if (!is_float_type(operand_type(l, index)))
        t = iso_onnx_cast(t, ISO_U8);
    else if (iso_dtype_of(t) != ISO_F16 && iso_dtype_of(t) != ISO_BF16)
        t = iso_onnx_cast(t, ISO_F32);
    return iso_pack_narrow(iso_swap_axes(iso_reshape(t, ISO_DIMS(wanted.at[0], row)), 0, 1),
                           (narrow_packing){.fills_panels = true});
}

static iso_tensor *matmul_n_bits(lowering *l) {
    enum { CODES = 1, SCALES, ZERO_POINTS, GROUP_INDICES, ADDED };
    const int64_t depth = int_attribute(l, CODE_DEPTH, 0),
                  columns = int_attribute(l, CODE_COLUMNS, 0);
    const int32_t bits = bits_of(l), block = block_of(l, 0);
    const iso_dims input = operand_shape(l, 0);
    if (depth < 1 || columns < 1 || depth > LONGEST_BLOCK || columns > LONGEST_BLOCK)
        return iso_node_refuse(l, ISO_BAD_FORMAT, "K and N must be from 1 to 2^30");
    if (!input.rank || input.at[input.rank - 1] != depth)
        return iso_node_refuse(l, ISO_SHAPE_MISMATCH, "the input has shape %s, but K is %lld",
                               iso_dims_text(input).text, (long long)depth);
    const bool has_zero_points = has_operand(l, ZERO_POINTS),
               are_floats = has_zero_points && is_float_type(operand_type(l, ZERO_POINTS));
    if (has_zero_points && !are_floats && operand_type(l, ZERO_POINTS) != ISO_U8)
        return iso_node_refuse(l, ISO_TYPE_MISMATCH, "the zero points must be uint8 or floats");
    if (has_operand(l, ADDED)) check_shape(l, "biases", operand_shape(l, ADDED), ISO_DIMS(columns));

    const int64_t blocks = (depth + block - 1) / block;
    const iso_dims zero_shape = ISO_DIMS(columns, are_floats ? blocks : (blocks * bits + 7) / 8);
    iso_tensor *codes = packed_rows(l, CODES, "weights",
                                    ISO_DIMS(columns, blocks, block / 8 * (int64_t)bits)),
               *scales = packed_rows(l, SCALES, "scales", ISO_DIMS(columns, blocks)),
               *zero_points = has_zero_points
                                  ? packed_rows(l, ZERO_POINTS, "zero points", zero_shape)
                                  : ISO_NONE;
    const block_matmul_params p = {.columns = (int32_t)columns,
                                   bits,
                                   block,
                                   1 << (bits - 1),
                                   int_attribute(l, ACCURACY_LEVEL, 0) == INTEGER_ACCURACY};
    return iso_operate(
        &iso_block_matmul_op, &p,
        ISO_TENSORS(operand(l, 0), codes, operand(l, ADDED), ISO_NONE, scales, zero_points));
}

const onnx_operator iso_onnx_blocks[] = {
    {"com.microsoft.MatMulNBits", "FUFaxf>T", matmul_n_bits,
     .attributes = {ACCURACY_LEVEL, CODE_BITS, CODE_COLUMNS, CODE_DEPTH, PREPACKED,
                    QUANTIZED_BLOCK},
     .lacks = "g_idx"},
    {0},
};
