/* x * sigmoid(x) */
#include "graph/passes/pass.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

void iso_recognise_silu(compiler *cx, int index) {
    for (int side = 0; side < 2; side++) {
        int x = iso_operand_of(cx, index, &iso_binary_ops[FORMULA_MUL], side);
        int gate = iso_operand_of(cx, index, &iso_binary_ops[FORMULA_MUL], !side);
        if (x != NO_NODE && iso_operand_of(cx, gate, &iso_unary_ops[MAP_SIGMOID], 0) == x)
            iso_rewrite(cx, index, &iso_unary_ops[MAP_SILU], &(mapping){.function = MAP_SILU}, &x,
                        1);
    }
}
