/* The limits on files, as docs/untrusted-files.md states them. */
#ifndef ISO_FORMATS_FILE_LIMITS_H
#define ISO_FORMATS_FILE_LIMITS_H

#include "tensor/problem.h"

#include <inttypes.h>

enum {
    MAX_NPY_HEADER_BYTES = 1000000,
    MAX_INDEX_BYTES = 100000000, /* a safetensors header or index, a zip directory, names.txt */
    MAX_HEADER_NESTING = 32,
    MAX_FILE_TENSORS = 1000000,
    MAX_PICKLE_INSTRUCTIONS = 5000000,
    MAX_PICKLE_NESTING = 200,
    /* A pickle's shared values are searched once for each way that leads to them. That may take
     * this many steps, plus so many for each instruction. */
    PICKLE_STEP_ALLOWANCE = 100000,
    MAX_PICKLE_STEP_RATIO = 16,
    /* A zip archive may load as this allowance plus so many times its own size. */
    INFLATE_ALLOWANCE_BYTES = 256 << 20,
    MAX_INFLATE_RATIO = 64,
};

/* For example "the header's size in bytes, 5000000, is above the limit of 1000000"; or NULL. */
static inline iso_problem *check_file_limit(const char *what, uint64_t value, uint64_t limit) {
    if (value <= limit) return NULL;
    return iso_problem_new(ISO_LIMIT_EXCEEDED, "%s, %" PRIu64 ", is above the limit of %" PRIu64,
                           what, value, limit);
}

/* Limits how many bytes a small archive may expand to, as in a deflate bomb. */
typedef struct budget {
    uint64_t spent, limit;
} budget;

static inline budget budget_for(int64_t archive_size) {
    return (budget){.limit = INFLATE_ALLOWANCE_BYTES + MAX_INFLATE_RATIO * (uint64_t)archive_size};
}

static inline iso_problem *spend(budget *b, int64_t bytes) {
    b->spent += (uint64_t)bytes;
    return check_file_limit("the unpacked size for an archive so small", b->spent, b->limit);
}

#endif
