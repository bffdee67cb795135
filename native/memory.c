/* Memory for values. Touching fresh pages costs more than most operations do, so large blocks are
 * kept for reuse. */
#include "port.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define KEEPS_BLOCKS false /* a kept block would hide a use after free */
#else
#define KEEPS_BLOCKS true
#endif

enum {
    SMALLEST_KEPT = 64 << 10,
    MOST_KEPT_BYTES = 256 << 20,
    MOST_KEPT_BLOCKS = 32,
    SIZES_PER_DOUBLING = 8
};

typedef struct block {
    void *memory;
    size_t bytes;
} block;

/* A thread that finds this set bypasses the kept blocks instead of waiting. So the child of a fork
 * cannot deadlock on it. */
static atomic_flag busy = ATOMIC_FLAG_INIT;
static block kept[MOST_KEPT_BLOCKS]; /* oldest first */
static size_t kept_count, kept_bytes;

static bool enter(void) { return !atomic_flag_test_and_set_explicit(&busy, memory_order_acquire); }
static void leave(void) { atomic_flag_clear_explicit(&busy, memory_order_release); }

static bool is_mapped(size_t bytes) { return KEEPS_BLOCKS && bytes >= SMALLEST_KEPT; }

/* Few distinct sizes make a kept block likely to fit. Pages that are never touched cost nothing. */
static size_t block_size(size_t bytes) {
    size_t granule = SMALLEST_KEPT;
    while (granule * 2 * SIZES_PER_DOUBLING < bytes) granule *= 2;
    return (bytes + granule - 1) / granule * granule;
}

static block take(size_t index) {
    block taken = kept[index];
    for (kept_count--; index < kept_count; index++) kept[index] = kept[index + 1];
    kept_bytes -= taken.bytes;
    return taken;
}

static void unmap_oldest(void) {
    block oldest = take(0);
    iso_port_unmap(oldest.memory, oldest.bytes);
}

static void *reuse(size_t bytes) {
    if (!enter()) return NULL;
    void *memory = NULL;
    for (size_t i = kept_count; !memory && i-- > 0;)
        if (kept[i].bytes == bytes) memory = take(i).memory;
    leave();
    return memory;
}

bool iso_host_reuses(size_t bytes) { return KEEPS_BLOCKS && bytes <= MOST_KEPT_BYTES; }

void iso_host_trim(void) {
    if (!enter()) return;
    while (kept_count) unmap_oldest();
    leave();
}

void *iso_host_allocate(size_t bytes) {
    if (!is_mapped(bytes)) return iso_port_allocate(bytes + !bytes);
    if (bytes > PTRDIFF_MAX) return NULL;
    bytes = block_size(bytes);
    void *memory = reuse(bytes);
    if (!memory) memory = iso_port_map(bytes);
    if (memory) return memory;
    iso_host_trim();
    return iso_port_map(bytes);
}

void iso_host_release(void *memory, size_t bytes) {
    if (!memory || !is_mapped(bytes)) {
        iso_port_free(memory);
        return;
    }
    bytes = block_size(bytes);
    if (bytes > MOST_KEPT_BYTES || !enter()) {
        iso_port_unmap(memory, bytes);
        return;
    }
    while (kept_count == MOST_KEPT_BLOCKS || kept_bytes + bytes > MOST_KEPT_BYTES) unmap_oldest();
    kept[kept_count++] = (block){memory, bytes};
    kept_bytes += bytes;
    leave();
}
