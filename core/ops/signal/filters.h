/* The tables that go with a Fourier transform. Both are float64, and made from constants. */
#ifndef ISO_OPS_FILTERS_H
#define ISO_OPS_FILTERS_H

#include "ops/operation.h"

/* w[n] = terms[0] + terms[1] cos(2 pi n / period) + terms[2] cos(4 pi n / period) */
typedef struct cosine_window {
    int64_t size, period;
    double terms[3];
} cosine_window;

/* Triangles that are evenly spaced in mel, as ONNX's MelWeightMatrix has them: [bins, bands]. */
typedef struct mel_bands {
    int64_t bands, transform_length, sample_rate;
    double lowest_hertz, highest_hertz;
} mel_bands;

/* Their params are the structs above. The one operand is not read: it only names the trace that
 * keeps the result. */
extern const operation iso_cosine_window_op, iso_mel_bands_op;

#endif
