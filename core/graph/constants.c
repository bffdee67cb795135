#include "graph/constants.h"

#include "runtime/list.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Arithmetic on shapes is quicker to repeat than to look up. */
    LARGEST_REPEATED_BYTES = 64,
    /* Small operands are known by their values, since a model may make them anew on each call.
     * Large ones are known by their address, which the fold keeps from being reused. */
    LARGEST_COMPARED_BYTES = 8192,
    FIRST_BUCKET_COUNT = 64
};

/* Everything that decides a call's result, as words. */
typedef struct key {
    uint64_t *words;
    size_t count, capacity;
    uint64_t hash;
    bool is_short_of_memory;
} key;

struct fold {
    fold *next;
    size_t holders;
    key key;
    iso_tensor *result;
    int operand_count;
    buffer *operands[];
};

static void append(key *k, const void *bytes, size_t size) {
    size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (!iso_reserve(&k->words, &k->capacity, k->count + words, sizeof(uint64_t)))
        k->is_short_of_memory = true;
    if (!size || k->is_short_of_memory) return;
    k->words[k->count + words - 1] = 0;
    memcpy(k->words + k->count, bytes, size);
    for (; words; words--)
        k->hash = (k->hash ^ k->hash >> 29 ^ k->words[k->count++]) * 0x9E3779B97F4A7C15U;
}

static bool is_known_by_values(const iso_tensor *t) {
    return byte_count(t) <= LARGEST_COMPARED_BYTES && iso_has_layout(t, ROW_MAJOR);
}

static void append_operand(key *k, const iso_tensor *t) {
    bool by_values = t && is_known_by_values(t);
    int64_t heading[] = {t ? t->shape.rank : -1, t ? t->dtype : 0, by_values};
    append(k, heading, sizeof heading);
    if (!t) return;
    size_t rank = (size_t)t->shape.rank;
    append(k, t->shape.at, rank * sizeof *t->shape.at);
    if (by_values) {
        append(k, t->data, (size_t)byte_count(t));
    } else {
        append(k, &t->data, sizeof t->data);
        append(k, t->strides, rank * sizeof *t->strides);
    }
}

static key key_of(const call *c) {
    key k = {0};
    const void *heading[] = {c->operation, c->kernels};
    append(&k, heading, sizeof heading);
    append(&k, c->params, c->operation->params_size);
    for (int i = 0; i < c->count; i++) append_operand(&k, c->in[i]);
    return k;
}

static fold **bucket_of(const fold_cache *cache, const key *k) {
    return &cache->buckets[(k->hash >> 32) % cache->bucket_count];
}

static fold *find(const fold_cache *cache, const key *k) {
    fold *f = cache->count ? *bucket_of(cache, k) : NULL;
    while (f && (f->key.hash != k->hash || f->key.count != k->count ||
                 memcmp(f->key.words, k->words, k->count * sizeof *k->words) != 0))
        f = f->next;
    return f;
}

static void link_fold(fold_cache *cache, fold *f) {
    fold **bucket = bucket_of(cache, &f->key);
    f->next = *bucket;
    *bucket = f;
    cache->count++;
}

static bool make_room(fold_cache *cache) {
    if (cache->count < cache->bucket_count) return true;
    fold_cache grown = {.bucket_count = cache->count ? 2 * cache->count : FIRST_BUCKET_COUNT};
    grown.buckets = calloc(grown.bucket_count, sizeof(fold *));
    if (!grown.buckets) return false;
    for (size_t i = 0; i < cache->bucket_count; i++)
        for (fold *f = cache->buckets[i], *next; f; f = next) {
            next = f->next;
            link_fold(&grown, f);
        }
    free(cache->buckets);
    *cache = grown;
    return true;
}

/* Takes the key and the result over, unless it returns NULL. */
static fold *add(fold_cache *cache, const call *c, key k, iso_tensor *result) {
    fold *f = malloc(sizeof *f + (size_t)c->count * sizeof(buffer *));
    if (!f || !make_room(cache)) {
        free(f);
        return NULL;
    }
    *f = (fold){.key = k, .result = result};
    for (int i = 0; i < c->count; i++)
        if (c->in[i] && !is_known_by_values(c->in[i]))
            f->operands[f->operand_count++] = iso_buffer_retain(c->in[i]->buffer);
    link_fold(cache, f);
    return f;
}

static bool is_trivial(const call *c) {
    for (int i = 0; i < c->count; i++)
        if (c->in[i] && byte_count(c->in[i]) > LARGEST_REPEATED_BYTES) return false;
    return byte_count(&c->out) <= LARGEST_REPEATED_BYTES;
}

iso_tensor *iso_fold(fold_cache *cache, fold_list *holder, call *c) {
    if (is_trivial(c)) return iso_compute(c);
    key k = key_of(c);
    if (k.is_short_of_memory ||
        !iso_reserve(&holder->folds, &holder->capacity, holder->count + 1, sizeof(fold *))) {
        free(k.words);
        return iso_failed(iso_out_of_memory("compile"));
    }
    fold *f = find(cache, &k);
    if (f) {
        free(k.words);
    } else {
        c->may_overwrite = 0; /* the key's address must go on meaning the same values */
        iso_tensor *result = iso_compute(c);
        f = result->problem ? NULL : add(cache, c, k, result);
        if (!f) {
            free(k.words);
            return iso_abandon(ISO_TENSORS(result), iso_out_of_memory("compile"));
        }
    }
    f->holders++;
    holder->folds[holder->count++] = f;
    return iso_copy(f->result);
}

static void remove_fold(fold_cache *cache, fold *f) {
    fold **link = bucket_of(cache, &f->key);
    while (*link != f) link = &(*link)->next;
    *link = f->next;
    for (int i = 0; i < f->operand_count; i++) iso_buffer_release(f->operands[i]);
    iso_free(f->result);
    free(f->key.words);
    free(f);
    if (--cache->count) return;
    free(cache->buckets);
    *cache = (fold_cache){0};
}

void iso_release_folds(fold_cache *cache, fold_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (--list->folds[i]->holders == 0) remove_fold(cache, list->folds[i]);
    free(list->folds);
    *list = (fold_list){0};
}
