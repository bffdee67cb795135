/* An ensemble of decision trees as it is evaluated: one block, held in an i64 tensor. */
#ifndef ISO_OPS_TREES_TABLE_H
#define ISO_OPS_TREES_TABLE_H

#include <stdint.h>

/* How a node tests its feature. A leaf reads feature 0, and always takes its `yes`. */
typedef enum tree_test { AT_MOST, BELOW, AT_LEAST, ABOVE, SAME, DIFFERENT, MEMBER, LEAF } tree_test;

/* A child is the index of a node; or, if it is negative, ~index of a leaf's first vote. */
typedef struct tree_node {
    union {
        double threshold;
        int64_t first_member; /* its set ends at a NaN */
    };
    int32_t feature, yes, no;
    uint8_t test, is_nan_a_yes;
} tree_node;

/* Vote 0 is none, and ends a leaf's list. */
typedef struct tree_vote {
    double weight;
    int32_t target, next;
} tree_vote;

/* The nodes, votes, members and roots follow it, in that order. */
typedef struct tree_table {
    int64_t node_count, vote_count, member_count, root_count;
    int64_t feature_count; /* one more than the highest that a node reads */
    int64_t has_several_targets, has_negative_weight;
    int64_t last_target;
} tree_table;

static inline tree_node *nodes_of(const tree_table *t) { return (tree_node *)(t + 1); }
static inline tree_vote *votes_of(const tree_table *t) {
    return (tree_vote *)(nodes_of(t) + t->node_count);
}
static inline double *members_of(const tree_table *t) {
    return (double *)(votes_of(t) + t->vote_count);
}
static inline int64_t *roots_of(const tree_table *t) {
    return (int64_t *)(members_of(t) + t->member_count);
}

#endif
