/* The hint for a missing name. Edit distances come from Myers' bit-vector algorithm (1999), which
 * keeps a column of the usual matrix in two words and so takes one step per byte. */
#include "model/table.h"

#include <string.h>

enum { COMPARED_BYTES = 64 };

typedef struct pattern {
    uint64_t places[256]; /* for each byte value, a bit wherever it stands */
    int length;
} pattern;

/* Long names differ towards their ends. */
static const uint8_t *compared_part(const char *name) {
    size_t length = strlen(name);
    return (const uint8_t *)name + (length > COMPARED_BYTES ? length - COMPARED_BYTES : 0);
}

static int edit_distance(const pattern *p, const uint8_t *text) {
    if (p->length == 0) return (int)strlen((const char *)text);
    uint64_t rises = UINT64_MAX, falls = 0; /* from each row of the column to the next */
    uint64_t last_row = (uint64_t)1 << (p->length - 1);
    int distance = p->length;
    for (; *text; text++) {
        uint64_t matches = p->places[*text];
        uint64_t same_as_diagonal = (((matches & rises) + rises) ^ rises) | matches | falls;
        uint64_t gains = falls | ~(same_as_diagonal | rises), losses = rises & same_as_diagonal;
        distance += ((gains & last_row) != 0) - ((losses & last_row) != 0);
        gains = gains << 1 | 1;
        rises = losses << 1 | ~(same_as_diagonal | gains);
        falls = gains & same_as_diagonal;
    }
    return distance;
}

const char *iso_nearest_name(const iso_weights *w, const char *wanted) {
    pattern p = {0};
    for (const uint8_t *at = compared_part(wanted); *at; at++)
        p.places[*at] |= (uint64_t)1 << p.length++;

    const char *name, *nearest = NULL;
    const iso_tensor *t;
    int least = COMPARED_BYTES + 1;
    for (size_t cursor = 0; iso_next_weight(w, &cursor, &name, &t);) {
        int distance = edit_distance(&p, compared_part(name));
        if (distance >= least) continue;
        least = distance;
        nearest = name;
    }
    return nearest;
}
