/* Everything that decides a folded call's result, as words to hash and compare. */
#ifndef ISO_GRAPH_FOLD_KEY_H
#define ISO_GRAPH_FOLD_KEY_H

#include "ops/operation.h"

/* A small constant is known by its values, since a model may make it anew on each call. A large one
 * is known by its serial number in the cache, or else by its address. */
enum { LARGEST_SMALL_BYTES = 8192 };

typedef struct fold_key {
    uint64_t *words; /* its maker frees these */
    size_t count, capacity;
    uint64_t hash;
    bool is_short_of_memory;
} fold_key;

void iso_key_add(fold_key *k, const void *bytes, size_t size);
/* `t` may be NULL, and `serial` is 0 unless it is a view of a constant in the cache. */
void iso_key_add_operand(fold_key *k, const iso_tensor *t, uint64_t serial);
bool iso_same_key(const fold_key *a, const fold_key *b);

/* Numbers distinct keys in the order in which they come. */
typedef struct key_table {
    fold_key *keys;
    int *buckets; /* each holds a number plus 1, or 0 */
    size_t count, capacity, bucket_count;
} key_table;

/* Uses up the key, and gives its number; -1 when memory is short. */
int iso_number_key(key_table *table, fold_key key);
void iso_key_table_clear(key_table *table);

#endif
