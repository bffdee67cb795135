/* Two networks that train on made-up data: ResNet-20 for 32 by 32 images, and a small GPT. */
#ifndef EXAMPLES_TRAINING_NETWORKS_H
#define EXAMPLES_TRAINING_NETWORKS_H

#include <isotensor.h>

typedef struct network {
    const char *name;
    iso_weights *(*weights)(void);
    iso_weights *(*batch)(int64_t size, uint64_t seed);
    iso_loss loss;
    iso_trainer_options options;
} network;

extern const network resnet20, transformer;

#endif
