/* What must hold of anything that a reader accepts: it can be written, and reads back the same. */
#ifndef ISO_FUZZ_LOADED_H
#define ISO_FUZZ_LOADED_H

#include <isotensor.h>
#include <stdlib.h>
#include <string.h>

static inline void require(bool holds) {
    if (!holds) abort();
}

static inline void require_same(iso_bytes a, iso_bytes b) {
    require(a.size == b.size && memcmp(a.data, b.data, a.size) == 0);
    iso_bytes_free(a);
    iso_bytes_free(b);
}

static inline void exercise_weights(const uint8_t *data, size_t size, iso_weights_format format) {
    iso_weights *w = iso_decode_weights(data, size);
    iso_free(iso_take(w, "missing"));
    iso_bytes first, second;
    iso_problem *problem = iso_encode_weights(w, format, &first);
    if (!problem) {
        iso_weights *again = iso_decode_weights(first.data, first.size);
        require(!iso_encode_weights(again, format, &second));
        require_same(first, second);
        iso_weights_free(again);
    }
    iso_problem_free(problem);
    iso_weights_free(w);
}

#endif
