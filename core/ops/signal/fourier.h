/* The discrete Fourier transform, in n log n time at any length. */
#ifndef ISO_OPS_FOURIER_H
#define ISO_OPS_FOURIER_H

#include "ops/operation.h"

typedef struct fourier_params {
    int64_t length; /* the signals are cut to this, or padded with zeros */
    int32_t is_inverse;
    /* The signal is real, so its spectrum has only the first length / 2 + 1 bins. */
    int32_t is_one_sided;
} fourier_params;

/* The operand and the result are [..., points, parts], with one part if real and two if complex. */
extern const operation iso_fourier_op;

/* A view of [batch, samples, parts] as [batch, frames, length, parts]. The frames may overlap. */
typedef struct frame_params {
    int64_t length, hop;
} frame_params;

extern const operation iso_frames_op;

#endif
