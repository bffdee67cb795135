/* Products with block-quantized weights that share their left side, such as those for the queries,
 * keys and values, quantize it once. The bits stay the same. */
#include "graph/passes/fused_node.h"

#include <string.h>

static int quantized_rows(compiler *cx, int index, int input, const weight_format *format) {
    enum { NODES_BACK = 256 };
    for (int earlier = index - 1; earlier > input && earlier >= index - NODES_BACK; earlier--)
        if (iso_operand_of(cx, earlier, &iso_quantize_rows_op, 0) == input &&
            memcmp(iso_params_at(cx, earlier), format, sizeof *format) == 0)
            return earlier;
    return iso_build(cx, NO_NODE, &iso_quantize_rows_op, format, &input, 1);
}

int iso_share_quantized_rows(compiler *cx, int index) {
    const int input = iso_operand_of(cx, index, &iso_block_matmul_op, INPUT);
    fused_node f;
    if (input == NO_NODE || has_one_use(cx, input) || !iso_read_fused(cx, index, &f))
        return NO_NODE;
    const weight_format *own = &f.params.blocks.format;
    const int zero_points = f.operands[BLOCK_ZERO_POINTS];
    if (!iso_quantizes_rows(own,
                            zero_points != NO_NODE && is_float_type(iso_type_at(cx, zero_points))))
        return NO_NODE;
    const weight_format format = {BLOCK_CODES, .bits = own->bits, .block = own->block,
                                  .zero_point = zero_points == NO_NODE ? own->zero_point : 0};
    f.operands[QUANTIZED_ROWS] = quantized_rows(cx, index, input, &format);
    return build_fused(cx, index, &f);
}
