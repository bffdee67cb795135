/* A model's values while one stage is traced, and how they cross to the next stage. */
#ifndef ISO_ONNX_LOWER_VALUES_H
#define ISO_ONNX_LOWER_VALUES_H

#include "onnx/lower/lowering.h"

/* Lends a value, which an earlier stage may have left in its slot. NULL if there is none. */
const iso_tensor *iso_value_peek(const lowering *l, int value);
/* Uses up t, and keeps it as the value unless that is NO_VALUE or the lowering has failed. */
void iso_value_set(lowering *l, int value, iso_tensor *t);
/* Frees a value's tensor, and has the stage empty its slot. */
void iso_value_drop(lowering *l, int value);
/* Passes on the values that nodes from `next` on read, and clears the table for another stage. */
void iso_values_hand_over(lowering *l, int next);

#endif
