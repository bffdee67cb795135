/* Element-wise nodes on large tensors become one chain, which goes through memory only once. */
#include "graph/passes/pass.h"
#include "ops/copy.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/chain.h"
#include "ops/elementwise/unary.h"

#include <string.h>

/* Smaller tensors stay in the cache anyway. */
enum { FEWEST_ELEMENTS = 1 << 17 };

typedef struct chain {
    chain_params params;
    int nodes[MAX_LINKS]; /* the node that each link replaces */
    int operands[MAX_OPERANDS], count, walked;
} chain;

/* A cast of u64 checks its values, and codes of 4 bits cannot be cut into areas. */
static bool has_plain_type(const node *n) {
    return n->value.dtype != ISO_U64 && !has_4_bits(n->value.dtype);
}

/* Only operations that cannot fail become links, because an error in a chain could not name the
 * node that caused it. */
static bool can_link(const compiler *cx, const node *n) {
    const operation *op = n->operation;
    if (n->kind != OPERATION_NODE || shape_count(&n->value.shape) < FEWEST_ELEMENTS) return false;
    if (op == &iso_cast_op) {
        const node *source = node_at(cx, n->operands[0]);
        return has_plain_type(n) && has_plain_type(source) && source->value.dtype != n->value.dtype;
    }
    if (op == &iso_typed_op) return !((const typed_params *)n->params)->function;
    return is_unary(op) || is_binary(op) || op == &iso_select_op;
}

/* add_operand and add_link return the value's number, as chain_link.operands holds it, or -1 if the
 * chain cannot take it. */

static int add_operand(const compiler *cx, chain *ch, int index) {
    for (int i = 0; i < ch->count; i++)
        if (ch->operands[i] == index) return i;
    const node *n = node_at(cx, index);
    ch->walked += shape_count(&n->value.shape) != 1;
    if (ch->count == MAX_OPERANDS || ch->walked > MAX_LINK_OPERANDS || has_4_bits(n->value.dtype))
        return -1;
    ch->operands[ch->count] = index;
    return ch->count++;
}

static int add_link(const compiler *cx, chain *ch, int index, int depth) {
    const node *n = node_at(cx, index);
    chain_link link = {n->operation, .dtype = n->value.dtype, .count = n->operand_count};
    memcpy(&link.params, n->params, n->operation->params_size);
    for (int i = 0; i < link.count; i++) {
        const node *source = node_at(cx, n->operands[i]);
        /* A smaller source stays outside: as a link, it would be recomputed for every element that
         * it is broadcast to. */
        const bool joins = depth && source->uses == 1 && can_link(cx, source) &&
                           iso_same_dims(&source->value.shape, &n->value.shape);
        link.operands[i] = joins ? add_link(cx, ch, n->operands[i], depth - 1)
                                 : add_operand(cx, ch, n->operands[i]);
        if (link.operands[i] < 0) return -1;
    }
    if (ch->params.count == MAX_LINKS) return -1;
    ch->nodes[ch->params.count] = index;
    ch->params.links[ch->params.count] = link;
    return MAX_OPERANDS + ch->params.count++;
}

/* Makes the deepest chain that fits and ends at this node. The nodes that it absorbs get 0 uses, so
 * that they start no chain of their own. */
static void chain_back_from(compiler *cx, int index) {
    for (int depth = MAX_LINKS - 1; depth; depth--) {
        chain ch = {0};
        if (add_link(cx, &ch, index, depth) < 0) continue;
        if (ch.params.count == 1) return;
        for (int i = 0; i < ch.params.count - 1; i++) node_at(cx, ch.nodes[i])->uses = 0;
        iso_rewrite(cx, index, &iso_chain_op, &ch.params, ch.operands, ch.count);
        return;
    }
}

void iso_chain_elementwise(compiler *cx) {
    for (int i = cx->graph->count - 1; i >= 0 && !cx->problem; i--)
        if (node_at(cx, i)->uses && can_link(cx, node_at(cx, i))) chain_back_from(cx, i);
    iso_graph_prune(cx->graph);
}
