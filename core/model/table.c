#include "model/table.h"

#include "runtime/hash.h"
#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>

/* Never changed once made, so that copies of a store can share it. */
typedef struct entry {
    atomic_int references;
    iso_tensor *tensor;
    char name[];
} entry;

/* Slot i holds the i-th entry, and also starts the chain of those whose hash leads to i.
 * Chains run from newest to oldest. A link is a slot's index plus one, so that 0 ends a chain. */
typedef struct slot {
    entry *entry;
    uint32_t hash, next, first;
} slot;

enum { MIN_CAPACITY = 8, MAX_CAPACITY = 1 << 26 };

static entry *new_entry(const char *name, iso_tensor *tensor) {
    size_t size = strlen(name) + 1;
    entry *e = malloc(sizeof *e + size);
    if (!e) {
        iso_free(tensor);
        return NULL;
    }
    atomic_init(&e->references, 1);
    e->tensor = tensor;
    memcpy(e->name, name, size);
    return e;
}

static void release(entry *e) {
    /* Acquire and release: the last holder frees only after all others have finished reading. */
    if (!e || atomic_fetch_sub_explicit(&e->references, 1, memory_order_acq_rel) > 1) return;
    iso_free(e->tensor);
    free(e);
}

/* The link to the newest entry of that name, or NULL. */
static uint32_t *find(const table *t, const char *name) {
    if (t->live == 0) return NULL;
    uint32_t hash = hash_name(t->seed, name);
    for (uint32_t *link = &t->slots[hash & (t->capacity - 1)].first; *link;) {
        slot *s = &t->slots[*link - 1];
        if (s->hash == hash && strcmp(s->entry->name, name) == 0) return link;
        link = &s->next;
    }
    return NULL;
}

static void append(table *t, entry *e, uint32_t hash) {
    slot *s = &t->slots[t->used], *chain = &t->slots[hash & (t->capacity - 1)];
    s->entry = e;
    s->hash = hash;
    s->next = chain->first;
    chain->first = ++t->used;
    t->live++;
}

/* Closes the holes, and leaves at least half of the slots free. */
static bool rebuild(table *t) {
    table grown = {.capacity = MIN_CAPACITY, .seed = t->slots ? t->seed : fresh_seed(t)};
    while (grown.capacity < 2 * t->live) grown.capacity *= 2;
    if (grown.capacity <= MAX_CAPACITY) grown.slots = calloc(grown.capacity, sizeof(slot));
    if (!grown.slots) return false;
    for (uint32_t i = 0; t->slots && i < t->used; i++)
        if (t->slots[i].entry) append(&grown, t->slots[i].entry, t->slots[i].hash);
    free(t->slots);
    *t = grown;
    return true;
}

bool iso_table_add(table *to, const char *name, iso_tensor *t) {
    entry *e = new_entry(name, t);
    if (!e || (to->used == to->capacity && !rebuild(to))) {
        release(e);
        return false;
    }
    append(to, e, hash_name(to->seed, name));
    return true;
}

bool iso_table_replace(table *to, const char *name, iso_tensor *t) {
    const uint32_t *link = find(to, name);
    if (!link) return iso_table_add(to, name, t);
    entry *e = new_entry(name, t);
    if (!e) return false;
    release(to->slots[*link - 1].entry);
    to->slots[*link - 1].entry = e;
    return true;
}

bool iso_table_copy(table *to, const table *from) {
    if (from->live == 0) return true;
    slot *slots = malloc(from->capacity * sizeof(slot));
    if (!slots) return false;
    *to = *from;
    to->slots = memcpy(slots, from->slots, from->capacity * sizeof(slot));
    for (uint32_t i = 0; i < to->used; i++)
        if (slots[i].entry) /* relaxed: `from` keeps the entry alive meanwhile */
            atomic_fetch_add_explicit(&slots[i].entry->references, 1, memory_order_relaxed);
    return true;
}

iso_tensor *iso_table_remove(table *from, const char *name) {
    uint32_t *link = find(from, name);
    slot *s = &from->slots[*link - 1];
    iso_tensor *t = iso_copy(s->entry->tensor);
    if (iso_check(t) && !iso_check(s->entry->tensor)) return t; /* no memory: the tensor stays */
    *link = s->next;
    release(s->entry);
    s->entry = NULL;
    from->live--;
    return t;
}

void iso_table_clear(table *t) {
    for (uint32_t i = 0; i < t->used; i++) release(t->slots[i].entry);
    free(t->slots);
    *t = (table){0};
}

const iso_tensor *iso_find_weight(const iso_weights *w, const char *name) {
    const uint32_t *link = w && name ? find(&w->tensors, name) : NULL;
    return link ? w->tensors.slots[*link - 1].entry->tensor : NULL;
}

bool iso_next_weight(const iso_weights *w, size_t *cursor, const char **name,
                     const iso_tensor **tensor) {
    while (w && *cursor < w->tensors.used) {
        const entry *e = w->tensors.slots[(*cursor)++].entry;
        if (!e) continue;
        *name = e->name;
        *tensor = e->tensor;
        return true;
    }
    return false;
}
