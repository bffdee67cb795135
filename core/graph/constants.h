/* Constants fold as a model is traced. This remembers them, so that a new shape does not fold,
 * or pack, any weight again. */
#ifndef ISO_GRAPH_FOLD_CONSTANTS_H
#define ISO_GRAPH_FOLD_CONSTANTS_H

#include "ops/operation.h"

typedef struct fold fold;

/* Not thread-safe: a program uses its cache while it holds its planning lock. */
typedef struct fold_cache {
    fold **buckets;
    size_t bucket_count, count;
} fold_cache;

/* A fold stays in the cache while some list holds it, so what only one shape needs goes with that
 * shape's plan. */
typedef struct fold_list {
    fold **folds;
    size_t count, capacity;
} fold_list;

/* The result of a call on constants: from the cache, or computed and added to it. */
iso_tensor *iso_fold(fold_cache *cache, fold_list *holder, call *c);
/* Empties the list. A cache that no list uses holds no memory. */
void iso_release_folds(fold_cache *cache, fold_list *list);

#endif
