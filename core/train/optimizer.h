/* Updating weights from their gradients. It happens after the plan has run, and in place: so no
 * weight exists twice, and a step that fails has changed nothing. */
#ifndef ISO_TRAIN_OPTIMIZER_H
#define ISO_TRAIN_OPTIMIZER_H

#include "train/lesson.h"

/* The numbers among a trainer's options, in the order in which a state holds them. Append-only. */
enum { LEARNING_RATE, WEIGHT_DECAY, MOMENTUM, BETA1, BETA2, EPS, CLIP_NORM, SETTING_COUNT };

enum { MOST_MOMENTS = 2 };

/* What is remembered of one weight. A moment is NULL until its first update. */
typedef struct history {
    iso_tensor *moments[MOST_MOMENTS];
    int64_t updates;
} history;

typedef struct optimizer {
    iso_optimizer kind;
    bool nesterov;
    double settings[SETTING_COUNT];
    history *histories; /* per weight of the lesson */
} optimizer;

/* Fills in the settings that are zero, and checks them all. */
iso_problem *iso_complete_settings(optimizer *o);
iso_problem *iso_check_setting(int setting, double value);
/* Applies the gradients and the statistics of the lesson's latest run: all of them, or none. */
iso_problem *iso_update_weights(const optimizer *o, lesson *l, double learning_rate);

#endif
