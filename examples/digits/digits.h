#ifndef EXAMPLES_DIGITS_H
#define EXAMPLES_DIGITS_H

#include <isotensor.h>

/* From [N, 1, 28, 28] images, white (1) on black (0), to the digits' [N, 10] probabilities. */
iso_tensor *digits(iso_weights *w, iso_tensor *x, void *user);
/* The same before the softmax, which is what a loss takes. */
iso_tensor *digit_logits(iso_weights *w, iso_tensor *x);

#endif
