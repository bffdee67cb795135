/* Non-maximum suppression, for many images and classes at once. */
#ifndef ISO_OPS_VISION_BOXES_H
#define ISO_OPS_VISION_BOXES_H

#include "ops/operation.h"

typedef enum box_form { ORDERED_CORNERS, ANY_CORNERS, CENTRE_AND_SIZE } box_form;

typedef struct suppression_params {
    float iou, min_score;
    int64_t limit; /* of the boxes that one image and class keep; not negative */
    int64_t form;  /* a box_form */
} suppression_params;

/* Operands: boxes [images, boxes, 4], scores [images, classes, boxes], and optional labels
 * [boxes], which keep boxes of different labels from suppressing one another. The result is i32
 * [images, classes, 1 + limit]: how many boxes are kept, and then those, best first. The rest of
 * each row is not set. The limit is cut to the number of boxes. */
extern const operation iso_suppress_op;

/* Its params are the number of boxes that its operand, a result of iso_suppress_op, keeps in all,
 * an int64_t. The result has a row of image, class and box for each. */
extern const operation iso_list_boxes_op;

#endif
