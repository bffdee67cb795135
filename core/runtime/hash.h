/* Hashing names that come from files. */
#ifndef ISO_RUNTIME_HASH_H
#define ISO_RUNTIME_HASH_H

#include "platform.h"

/* A seed that a file's author cannot predict, and so cannot use to make all names collide. */
static inline uint64_t fresh_seed(const void *address) {
    return (uint64_t)(iso_host_milliseconds() * 1e6) ^ (uintptr_t)address;
}

static inline uint32_t hash_name(uint64_t seed, const char *name) {
    uint64_t hash = seed;
    for (; *name; name++) {
        hash = (hash ^ (uint8_t)*name) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

#endif
