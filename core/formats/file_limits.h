/* The limits on files, as docs/untrusted-files.md states them. */
#ifndef ISO_FORMATS_FILE_LIMITS_H
#define ISO_FORMATS_FILE_LIMITS_H

#include "tensor/problem.h"

#include <inttypes.h>

enum {
    MAX_NPY_HEADER_BYTES = 1000000,
    MAX_INDEX_BYTES = 100000000, /* a safetensors header, a zip directory or names.txt */
    MAX_HEADER_NESTING = 32,
    MAX_FILE_TENSORS = 1000000,
    /* An .npz may load as this allowance plus so many times its own size. */
    INFLATE_ALLOWANCE_BYTES = 256 << 20,
    MAX_INFLATE_RATIO = 64,
};

/* For example "the header's size in bytes, 5000000, is above the limit of 1000000"; or NULL. */
static inline iso_problem *check_file_limit(const char *what, uint64_t value, uint64_t limit) {
    if (value <= limit) return NULL;
    return iso_problem_new(ISO_LIMIT_EXCEEDED, "%s, %" PRIu64 ", is above the limit of %" PRIu64,
                           what, value, limit);
}

#endif
