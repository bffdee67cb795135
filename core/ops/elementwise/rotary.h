/* The rotary embedding: pairs of elements along the last axis turn by given angles. */
#ifndef ISO_OPS_ROTARY_H
#define ISO_OPS_ROTARY_H

#include "ops/operation.h"

/* Which elements pair up, and how many angles there are. The angles say how many pairs turn, and
 * the elements after those stay as they are. */
typedef enum rotary_form {
    ROTARY_HALVES,     /* i and i + pairs; an angle per pair */
    ROTARY_NEIGHBOURS, /* 2i and 2i + 1; an angle per pair */
    ROTARY_EXPORTED    /* i and i + pairs; an angle per element */
} rotary_form;

/* Its params are the form. Operands: x, cosines and sines, whose other axes broadcast to x's. */
extern const operation iso_rotary_op;

#endif
