/* softmax(q k * scale + mask) v, with the mask optional and the scale anywhere before it. */
#include "graph/passes/pass.h"
#include "ops/elementwise/binary.h"
#include "ops/product/attention.h"
#include "ops/product/matmul.h"
#include "ops/reduce/normalize.h"

#include <math.h>

static const iso_dims *shape_at(const compiler *cx, int index) {
    return &node_at(cx, index)->value.shape;
}

/* What a node scales, with the factor multiplied into *scale; or else the node. */
static int unscaled(const compiler *cx, int index, float *scale) {
    float factor = 1;
    int x = iso_scaled_operand(cx, index, &factor);
    if (!iso_are_alike(cx, x, index) || !isnormal(factor * *scale)) return index;
    *scale *= factor;
    return x;
}

/* Fills in the queries and keys, if the node is their scaled product. */
static bool match_scores(const compiler *cx, int index, int operands[], float *scale) {
    *scale = 1;
    int scores = unscaled(cx, index, scale);
    if (!iso_is_operation(cx, scores, &iso_matmul_op) || node_at(cx, scores)->uses != 1)
        return false;
    operands[QUERIES] = unscaled(cx, node_at(cx, scores)->operands[INPUT], scale);
    operands[KEYS] = unscaled(cx, node_at(cx, scores)->operands[WEIGHTS], scale);
    return true;
}

static bool match_masked_scores(const compiler *cx, int index, int operands[], float *scale) {
    for (int side = 0; side < 2; side++) {
        int scores = iso_operand_of(cx, index, &iso_binary_ops[FORMULA_ADD], side);
        if (!iso_are_alike(cx, scores, index) || !match_scores(cx, scores, operands, scale))
            continue;
        operands[MASK] = node_at(cx, index)->operands[!side];
        return node_at(cx, operands[MASK])->value.dtype == ISO_F32;
    }
    return match_scores(cx, index, operands, scale);
}

static bool shapes_suit(const compiler *cx, const int operands[], int index) {
    for (int i = QUERIES; i <= VALUES; i++)
        if (shape_at(cx, operands[i])->rank < 2 || !shape_count(shape_at(cx, operands[i])))
            return false;
    iso_dims result = *shape_at(cx, operands[QUERIES]);
    result.at[result.rank - 1] = iso_dim(&node_at(cx, operands[VALUES])->value, -1);
    return iso_same_dims(&result, shape_at(cx, index));
}

void iso_recognise_attention(compiler *cx, int index) {
    int weights = iso_operand_of(cx, index, &iso_matmul_op, INPUT);
    int scores = iso_operand_of(cx, weights, &iso_softmax_op, 0);
    if (scores == NO_NODE || node_at(cx, weights)->uses != 1 ||
        *(const int *)node_at(cx, weights)->params != shape_at(cx, weights)->rank - 1)
        return;
    int operands[ATTENTION_OPERANDS] = {
        [VALUES] = node_at(cx, index)->operands[WEIGHTS], [MASK] = NO_NODE};
    float scale;
    if (match_masked_scores(cx, scores, operands, &scale) && shapes_suit(cx, operands, index))
        iso_rewrite(cx, index, &iso_attention_op, &scale, operands, ATTENTION_OPERANDS);
}
