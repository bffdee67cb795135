/* From pixels to a network's input, and from its output to boxes and pixels. */
#ifndef ISOTENSOR_VISION_H
#define ISOTENSOR_VISION_H

#include "base.h"

/* Rows of RGB or RGBA bytes, top first, with no gaps. Alpha is ignored. */
typedef struct iso_image {
    const uint8_t *pixels;
    int width, height;
    int channels; /* 3 or 4 */
} iso_image;

/* Append-only. */
typedef enum iso_fit {
    ISO_STRETCH,  /* fills the result, changing the proportions */
    ISO_CROP,     /* fills the result with the middle of the image */
    ISO_LETTERBOX /* shows the whole image, centred between bars */
} iso_fit;

/* Each value becomes (byte / 255 - mean) / std. */
typedef struct iso_image_options {
    int width, height; /* of the result; default: the image's */
    iso_fit fit;
    float mean[3];
    float std[3]; /* default 1 */
    float fill;   /* the letterbox's bars, as a byte value */
    int32_t reserved[10];
} iso_image_options;

/* A point (x, y) of the image lands at (x * scale_x + offset_x, y * scale_y + offset_y). */
typedef struct iso_placement {
    float scale_x, scale_y, offset_x, offset_y;
} iso_placement;

/* A [1, 3, height, width] tensor. */
ISO_API iso_tensor *iso_from_image(iso_image image, const iso_image_options *options);
/* Where iso_from_image puts the image. It does not read the pixels. */
ISO_API iso_problem *iso_image_placement(iso_image image, const iso_image_options *options,
                                         iso_placement *placement);
/* One image, CHW or NCHW with 1, 3 or 4 channels of values from 0 to 1, as rounded and clamped
 * RGBA bytes. `capacity` is the room in `pixels`, at least 4 * height * width. */
ISO_API iso_problem *iso_to_image(const iso_tensor *t, uint8_t *pixels, size_t capacity);

/* Boxes are [N, 4] as x1 y1 x2 y2; scores and classes are [N], and classes may be ISO_NONE. Gives
 * the indices of at most `limit` boxes that score above `min_score`, best first, leaving out each
 * that overlaps a better one of its class by more than `iou`. */
ISO_API iso_tensor *iso_non_max_suppression(iso_tensor *boxes, iso_tensor *scores,
                                            iso_tensor *classes, float iou, float min_score,
                                            int64_t limit);

#endif
