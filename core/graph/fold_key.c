#include "graph/fold_key.h"

#include "runtime/list.h"

#include <string.h>

void iso_key_add(fold_key *k, const void *bytes, size_t size) {
    size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (!iso_reserve(&k->words, &k->capacity, k->count + words, sizeof(uint64_t)))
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
