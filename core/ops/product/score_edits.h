/* What happens to attention's scores before the softmax: a short list of element-wise edits, such
 * as adding a bias or hiding keys. They are worked out a tile at a time, so a mask that is made
 * from a row and a column never exists as a whole. */
#ifndef ISO_OPS_SCORE_EDITS_H
#define ISO_OPS_SCORE_EDITS_H

#include "kernels/element.h"
#include "ops/operation.h"

enum { MOST_TERMS = 16, MOST_EDITS = 24 };

/* What an edit can read. A term is a tensor that broadcasts to the scores. */
enum { THE_SCORES, THE_ZERO, FIRST_TERM, FIRST_EDIT = FIRST_TERM + MOST_TERMS };

typedef enum edit_kind {
    EDIT_COMBINE, /* by a formula */
    EDIT_MAP,     /* by a map_function that has no parameters */
    EDIT_CONVERT, /* a term of another type, as f32 */
    EDIT_ORDER    /* -1, 0 or 1, as one i64 term is below, at or above another */
} edit_kind;

/* An edit that reads the scores replaces them. The result of any other can be read by later ones.
 * It repeats an operand in the places that it has no use for. */
typedef struct score_edit {
    uint8_t kind, function, operands[3];
} score_edit;

typedef struct score_edits {
    uint8_t count;
    score_edit at[MOST_EDITS];
} score_edits;

/* A term's elements for some queries (the rows) and keys. The grid counts in elements. */
typedef struct term {
    grid at;
    iso_dtype dtype;
} term;

ptrdiff_t iso_edit_scratch_floats(const score_edits *edits);
void iso_edit_scores(const struct kernel_set *k, const score_edits *edits, const term *terms,
                     int term_count, grid scores, ptrdiff_t queries, ptrdiff_t keys,
                     float *scratch);

#endif
