#ifndef EXAMPLES_YOLOV5N_H
#define EXAMPLES_YOLOV5N_H

#include <isotensor.h>

/* From [N, 3, H, W] images, with values from 0 to 1 and sides that are multiples of 32, to
 * [N, boxes, 85] candidates: centre x and y, width, height, objectness and 80 class scores. */
iso_tensor *yolov5n(iso_weights *w, iso_tensor *x, void *user);

#endif
