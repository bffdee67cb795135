/* A model as a list of nodes, each after the nodes that it reads. */
#ifndef ISO_GRAPH_GRAPH_H
#define ISO_GRAPH_GRAPH_H

#include "ops/operation.h"

enum { NO_NODE = -1 };

typedef enum node_kind { INPUT_NODE, CONSTANT_NODE, OPERATION_NODE, REMOVED_NODE } node_kind;

/* What a message calls a node, such as `Gather "embed"`. The program's source lends the texts. */
typedef struct origin {
    const char *kind, *name;
} origin;

typedef struct node {
    node_kind kind;
    iso_tensor value; /* the result's type and shape; a constant's values or `constant` too */
    origin origin;
    int sketched;      /* its counterpart in a sketch, counted from 1; or 0 */
    bool is_rewritten; /* by a pass */
    int assumption;    /* an input's: the number of the stage's assumption that names its slot */
    const operation *operation;
    void *params;
    int *operands; /* node numbers, or NO_NODE for one that is left out */
    int operand_count;
    int uses; /* by other nodes and as an output, as iso_graph_prune last counted them */
    /* A result that is computed straight into a concatenation: that node, and the place in it. */
    int host;
    ptrdiff_t host_offset;
    ptrdiff_t host_pixel_stride; /* 0 for a row-major part */
} node;

/* A result that a stage leaves in a slot. */
typedef struct graph_output {
    int node, slot;
    layout layout;
    bool stays_constant; /* the stages that read it treat it as a constant too */
} graph_output;

typedef struct graph {
    node *nodes;
    graph_output *outputs;
    size_t capacity, output_capacity;
    int count, output_count;
} graph;

/* These return the new node's number, or NO_NODE when memory is short, and may move the nodes. */
int iso_graph_add_input(graph *g, const iso_tensor *like, int assumption);
/* A large constant's node gets no buffer, so that the program may still drop those values. */
int iso_graph_add_constant(graph *g, const iso_tensor *value);
int iso_graph_add_operation(graph *g, const operation *op, const void *params, const int *operands,
                            int count, const iso_tensor *result);

/* Makes a node compute the same result another way, from earlier nodes or
 * constants. False when memory is short. */
bool iso_graph_rewrite(graph *g, int index, const operation *op, const void *params,
                       const int *operands, int count);
/* Removes the nodes that no output depends on, and counts the uses of the others. */
void iso_graph_prune(graph *g);
void iso_graph_clear(graph *g);

/* At least 1. */
int iso_graph_most_operands(const graph *g);
/* Asks the rule of a node's operation about these operands, which it lists in `in`. */
iso_problem *iso_graph_ask_rule(const graph *g, const node *n, const int *operands,
                                const struct kernel_set *kernels, const iso_tensor **in, call *c);

#endif
