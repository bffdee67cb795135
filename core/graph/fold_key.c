#include "graph/fold_key.h"

#include "runtime/list.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_WORDS = 32, FIRST_BUCKET_COUNT = 256 };

void iso_key_add(fold_key *k, const void *bytes, size_t size) {
    size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (!iso_reserve(&k->words, &k->capacity,
                     (size_t)larger((ptrdiff_t)(k->count + words), USUAL_WORDS), sizeof(uint64_t)))
        k->is_short_of_memory = true;
    if (!size || k->is_short_of_memory) return;
    k->words[k->count + words - 1] = 0;
    memcpy(k->words + k->count, bytes, size);
    for (; words; words--)
        k->hash = (k->hash ^ k->hash >> 29 ^ k->words[k->count++]) * 0x9E3779B97F4A7C15U;
}

void iso_key_add_operand(fold_key *k, const iso_tensor *t, uint64_t serial) {
    bool by_values =
        t && !serial && byte_count(t) <= LARGEST_SMALL_BYTES && iso_has_layout(t, ROW_MAJOR);
    int64_t heading[] = {t ? t->shape.rank : -1, t ? t->dtype : 0, by_values, (int64_t)serial};
    iso_key_add(k, heading, sizeof heading);
    if (!t) return;
    size_t rank = (size_t)t->shape.rank;
    iso_key_add(k, t->shape.at, rank * sizeof *t->shape.at);
    if (by_values) {
        iso_key_add(k, t->data, (size_t)byte_count(t));
    } else {
        uintptr_t start = serial ? (uintptr_t)t->constant_offset : (uintptr_t)t->data;
        iso_key_add(k, &start, sizeof start);
        iso_key_add(k, t->strides, rank * sizeof *t->strides);
    }
}

bool iso_same_key(const fold_key *a, const fold_key *b) {
    return a->hash == b->hash && a->count == b->count &&
           memcmp(a->words, b->words, a->count * sizeof *a->words) == 0;
}

/* The bucket that holds the key, or else the empty one where it belongs. */
static int *bucket_for(const key_table *table, const fold_key *key) {
    for (size_t at = key->hash >> 32;; at++) {
        int *bucket = &table->buckets[at % table->bucket_count];
        if (!*bucket || iso_same_key(&table->keys[*bucket - 1], key)) return bucket;
    }
}

static bool make_room(key_table *table) {
    if (!iso_reserve(&table->keys, &table->capacity, table->count + 1, sizeof(fold_key)))
        return false;
    if (2 * table->count < table->bucket_count) return true;
    size_t count = table->count ? 4 * table->count : FIRST_BUCKET_COUNT;
    int *buckets = calloc(count, sizeof *buckets);
    if (!buckets) return false;
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < table->count; i++) *bucket_for(table, &table->keys[i]) = (int)i + 1;
    return true;
}

int iso_number_key(key_table *table, fold_key key) {
    int *bucket = !key.is_short_of_memory && make_room(table) ? bucket_for(table, &key) : NULL;
    if (bucket && !*bucket) {
        table->keys[table->count] = key;
        *bucket = (int)++table->count;
    } else {
        free(key.words);
    }
    return bucket ? *bucket - 1 : -1;
}

void iso_key_table_clear(key_table *table) {
    for (size_t i = 0; i < table->count; i++) free(table->keys[i].words);
    free(table->keys);
    free(table->buckets);
    *table = (key_table){0};
}
