/* Scoring rows of features with an ensemble of decision trees. */
#ifndef ISO_OPS_TREES_TREES_H
#define ISO_OPS_TREES_TREES_H

#include "ops/operation.h"

typedef enum aggregation { VOTES_AVERAGE, VOTES_SUM, VOTES_MIN, VOTES_MAX } aggregation;

typedef struct trees_params {
    int target_count; /* the one that the table was packed for */
    aggregation how;
} trees_params;

/* Operands: [rows, features], and a table from iso_pack_trees. Gives [rows, targets] of f32 or f64,
 * as the features are. Votes count tree after tree, and a target that gets none is 0. */
extern const operation iso_trees_op;

#endif
