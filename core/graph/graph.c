#include "graph/graph.h"

#include "runtime/list.h"

#include <stdlib.h>
#include <string.h>

static int add_node(graph *g, node_kind kind, const iso_tensor *value) {
    /* This copy comes first, because `value` may be a node's, and the nodes may move. */
    node added = {.kind = kind, .value = *value, .host = NO_NODE};
    added.value.recorder = NULL;
    if (kind != CONSTANT_NODE || value->constant) added.value.data = added.value.buffer = NULL;
    if (!iso_reserve(&g->nodes, &g->capacity, (size_t)g->count + 1, sizeof(node))) return NO_NODE;
    iso_buffer_retain(added.value.buffer);
    g->nodes[g->count] = added;
    return g->count++;
}

static void remove_node(node *n) {
    iso_buffer_release(n->value.buffer);
    free(n->params);
    *n = (node){.kind = REMOVED_NODE, .host = NO_NODE};
}

int iso_graph_add_input(graph *g, const iso_tensor *like, int assumption) {
    int index = add_node(g, INPUT_NODE, like);
    if (index != NO_NODE) g->nodes[index].assumption = assumption;
    return index;
}

int iso_graph_add_constant(graph *g, const iso_tensor *value) {
    return add_node(g, CONSTANT_NODE, value);
}

int iso_graph_add_operation(graph *g, const operation *op, const void *params, const int *operands,
                            int count, const iso_tensor *result) {
    int index = add_node(g, OPERATION_NODE, result);
    if (index == NO_NODE || iso_graph_rewrite(g, index, op, params, operands, count)) return index;
    g->count--;
    return NO_NODE;
}

bool iso_graph_rewrite(graph *g, int index, const operation *op, const void *params,
                       const int *operands, int count) {
    /* The params and the operands share one allocation. */
    size_t params_bytes = (size_t)round_up((ptrdiff_t)op->params_size + 1, sizeof(int));
    char *block = malloc(params_bytes + (size_t)count * sizeof(int));
    if (!block) return false;
    if (op->params_size) memcpy(block, params, op->params_size);
    if (count) memcpy(block + params_bytes, operands, (size_t)count * sizeof(int));
    node *n = &g->nodes[index];
    free(n->params);
    n->is_rewritten = n->operation;
    n->operation = op;
    n->params = block;
    n->operands = (int *)(block + params_bytes);
    n->operand_count = count;
    return true;
}

void iso_graph_prune(graph *g) {
    for (int i = 0; i < g->count; i++) g->nodes[i].uses = 0;
    for (int i = 0; i < g->output_count; i++) g->nodes[g->outputs[i].node].uses++;
    for (int i = g->count - 1; i >= 0; i--) {
        node *n = &g->nodes[i];
        if (n->kind == OPERATION_NODE && !n->uses) remove_node(n);
        for (int k = 0; k < n->operand_count; k++)
            if (n->operands[k] != NO_NODE) g->nodes[n->operands[k]].uses++;
    }
    for (int i = 0; i < g->count; i++)
        if (g->nodes[i].kind == CONSTANT_NODE && !g->nodes[i].uses) remove_node(&g->nodes[i]);
}

void iso_graph_clear(graph *g) {
    for (int i = 0; i < g->count; i++) remove_node(&g->nodes[i]);
    free(g->nodes);
    free(g->outputs);
    *g = (graph){0};
}

int iso_graph_most_operands(const graph *g) {
    int most = 1;
    for (int i = 0; i < g->count; i++) most = (int)larger(most, g->nodes[i].operand_count);
    return most;
}

iso_problem *iso_graph_ask_rule(const graph *g, const node *n, const int *operands,
                                const struct kernel_set *kernels, const iso_tensor **in, call *c) {
    for (int i = 0; i < n->operand_count; i++)
        in[i] = operands[i] == NO_NODE ? NULL : &g->nodes[operands[i]].value;
    *c = (call){n->operation, n->params, in, n->operand_count, .kernels = kernels};
    return iso_ask_rule(c);
}
