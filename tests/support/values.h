/* Seeded values, hashes of tensors, and a loop over the back ends. */
#ifndef ISO_TESTS_SUPPORT_VALUES_H
#define ISO_TESTS_SUPPORT_VALUES_H

#include "kernel_set.h"
#include "platform.h"

#include <isotensor.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GOLDEN_RATIO 0x9E3779B9U
#define EMPTY_HASH 0x811C9DC5U

/* MurmurHash3's finalizer. */
static inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x85EBCA6BU;
    x = (x ^ x >> 13) * 0xC2B2AE35U;
    return x ^ x >> 16;
}

/* From -2 to 2. */
static inline float spread(uint32_t word) { return (float)(word >> 8) * 0x1p-22f - 2; }

static inline size_t elements_in(iso_dims shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= (size_t)shape.at[axis];
    return count;
}

/* The same for every NaN. */
static inline uint32_t canonical_bits(float value) {
    uint32_t bits = 0x7FC00000;
    if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* FNV-1a over words, folded after each so that high bits reach low ones. */
static inline uint32_t hash_word(uint32_t hash, uint32_t word) {
    hash = (hash ^ word) * 0x01000193U;
    return hash ^ hash >> 15;
}

/* A copy in row-major order, for iso_storage_free. */
static inline iso_storage values_of(const iso_tensor *t) { return iso_expect_storage(iso_copy(t)); }

static inline uint32_t hash_of(const iso_tensor *t) {
    iso_storage values = values_of(t);
    uint32_t hash = EMPTY_HASH;
    for (size_t i = 0; i < values.count; i++) {
        if (values.dtype == ISO_F32) {
            hash = hash_word(hash, canonical_bits(((float *)values.data)[i]));
        } else {
            uint64_t whole = ((uint64_t *)values.data)[i];
            hash = hash_word(hash_word(hash, (uint32_t)whole), (uint32_t)(whole >> 32));
        }
    }
    iso_storage_free(values);
    return hash;
}

/* Switches to this CPU's back end and arithmetic number `index`. False past the last. */
static inline bool use_backend(int index, int threads) {
    const struct kernel_set *kernels = iso_host_kernels(index);
    if (!kernels) return false;
    iso_settings settings = {.threads = threads,
                             .arithmetic = kernels->fused ? "fused" : "unfused",
                             .backend = kernels->backend};
    if (iso_configure(&settings)) abort();
    return true;
}

#endif
