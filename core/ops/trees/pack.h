/* Checking the lists that describe an ensemble of decision trees, and making its table. */
#ifndef ISO_OPS_TREES_PACK_H
#define ISO_OPS_TREES_PACK_H

#include "tensor/tensor.h"

/* Trees come in two forms. In the first, leaves are nodes, a node is named by its tree's id and its
 * own, and each tree's nodes stand together, root first. In the second, which has TREE_ROOTS, nodes
 * and leaves are named by their places in their lists, and a leaf is one vote. */
typedef enum tree_list {
    /* An item per node. */
    NODE_TESTS,
    NODE_FEATURES,
    NODE_THRESHOLDS,
    NODE_YES,
    NODE_NO,
    NODE_NAN_IS_YES, /* may be left out */
    NODE_TREES,
    NODE_IDS, /* the first form's */
    NODE_YES_IS_LEAF,
    NODE_NO_IS_LEAF, /* the second form's */
    /* An item per vote. */
    VOTE_WEIGHTS,
    VOTE_TARGETS,
    VOTE_TREES,
    VOTE_NODES, /* the first form's */
    TREE_ROOTS,
    TREE_MEMBERS, /* the set of each MEMBER node in turn, with a NaN after it */
    TREE_LIST_COUNT
} tree_list;

/* Borrows the lists, which are row-major, of any type, and NULL if they are absent. Gives a
 * tree_table, in which every path from a root ends and every index is in bounds, or fails. */
iso_tensor *iso_pack_trees(const iso_tensor *const lists[TREE_LIST_COUNT], int64_t target_count);

#endif
