/* In a dense block, each layer concatenates all the earlier parts again. This pass rewrites
 * concat(a, b, c) as concat(concat(a, b), c) where the inner one exists already, so that every part
 * can be computed in place. */
#include "graph/passes/pass.h"
#include "ops/layout/assemble.h"

#include <string.h>

/* How many of the first parts of `later` make up the concatenation `earlier`, or 0. If this pass
 * has rewritten `earlier`, its first operand stands for several parts. */
static int count_shared(const compiler *cx, const node *later, int earlier, int depth) {
    const node *n = node_at(cx, earlier);
    if (!depth || n->operation != &iso_concat_op ||
        *(const int *)n->params != *(const int *)later->params)
        return 0;
    const bool starts_alike = n->operands[0] == later->operands[0];
    const int before = starts_alike ? 1 : count_shared(cx, later, n->operands[0], depth - 1);
    const int count = before + n->operand_count - 1;
    const size_t bytes = (size_t)(n->operand_count - 1) * sizeof(int);
    return before && count < later->operand_count &&
                   memcmp(n->operands + 1, later->operands + before, bytes) == 0
               ? count
               : 0;
}

void iso_extend_concatenation(compiler *cx, int index) {
    enum { NODES_BACK = 16, MOST_PARTS = 64 };
    const node *n = node_at(cx, index);
    if (n->operation != &iso_concat_op || n->operand_count > MOST_PARTS) return;
    for (int earlier = index - 1; earlier >= 0 && earlier >= index - NODES_BACK; earlier--) {
        const int shared = count_shared(cx, n, earlier, n->operand_count);
        if (shared < 2 || node_at(cx, earlier)->value.dtype != n->value.dtype) continue;
        int operands[MOST_PARTS] = {earlier}, axis = *(const int *)n->params;
        memcpy(operands + 1, n->operands + shared,
               (size_t)(n->operand_count - shared) * sizeof(int));
        iso_rewrite(cx, index, &iso_concat_op, &axis, operands, 1 + n->operand_count - shared);
        return;
    }
}
