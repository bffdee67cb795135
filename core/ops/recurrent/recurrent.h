/* The part of a recurrent layer that must go through time in order. What the inputs add to the
 * gates does not depend on the state, so the caller makes it for all times in one product. */
#ifndef ISO_OPS_RECURRENT_H
#define ISO_OPS_RECURRENT_H

#include "ops/recurrent/cells.h"

/* The caller has checked their shapes. All but the first two are optional. */
enum {
    GATE_INPUTS,    /* [time, batch, directions * gates * hidden], with the biases */
    STATE_WEIGHTS,  /* [directions * gates, hidden, hidden], from iso_pack_matrix_op */
    LENGTHS,        /* [batch], i64 */
    INITIAL_HIDDEN, /* [batch, directions, hidden] */
    INITIAL_CELL,   /* the same */
    CELL_VECTORS,   /* [directions, 3 * hidden]: an LSTM's peepholes, or a GRU's state biases */
    /* With these, [directions, 4 * hidden], the weights are an LSTM's from iso_pack_integers_op. */
    STATE_SCALES
};

typedef struct recurrent_params {
    int32_t hidden, directions;
    int32_t is_reversed; /* of the first direction; a second is always reversed */
    cell cells[2];       /* for each direction */
} recurrent_params;

/* The result is [time + 2, batch, directions, hidden]: the hidden state at each time, and then the
 * last hidden and cell states. Past the end of a sequence it is zero, and so are the last states of
 * an empty one. */
extern const operation iso_recurrent_op;

#endif
