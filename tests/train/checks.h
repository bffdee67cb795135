/* What the tests of training share. */
#ifndef ISO_TESTS_TRAIN_CHECKS_H
#define ISO_TESTS_TRAIN_CHECKS_H

#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static inline void succeed(iso_problem *problem) {
    if (problem) fail_msg("%s", iso_describe(problem));
}

/* Uses up the store. */
static inline uint32_t hash_of_store(iso_weights *w) {
    enum { MOST_NAMES = 128 };
    const char *names[MOST_NAMES];
    succeed((iso_problem *)iso_check_weights(w));
    uint32_t hash = EMPTY_HASH;
    for (size_t i = 0, count = iso_weight_names(w, names, MOST_NAMES); i < count; i++) {
        iso_tensor *t = iso_get(w, names[i]);
        hash = hash_word(hash, hash_of(t));
        iso_free(t);
    }
    iso_weights_free(w);
    return hash;
}

#endif
