#ifndef EXAMPLES_RESNET18_H
#define EXAMPLES_RESNET18_H

#include <isotensor.h>

/* From normalised [N, 3, H, W] images to the [N, 1000] logits of the ImageNet classes. */
iso_tensor *resnet18(iso_weights *w, iso_tensor *x, void *user);

#endif
