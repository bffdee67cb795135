/* Reading images at points that a tensor gives. Images and results have their channels as the last
 * axis, so that one weight serves a whole row of floats. */
#ifndef ISO_OPS_VISION_SAMPLE_H
#define ISO_OPS_VISION_SAMPLE_H

#include "ops/operation.h"

enum { MAX_SAMPLED_AXES = 3 };

typedef enum sample_filter { SAMPLE_LINEAR, SAMPLE_CUBIC, SAMPLE_NEAREST } sample_filter;
/* What lies outside the image. */
typedef enum sample_border { BORDER_ZEROS, BORDER_REPEATED, BORDER_REFLECTED } sample_border;
/* Coordinates of -1 and 1 mean the image's edges, or the centres of its corner pixels; or else
 * coordinates count pixels. */
typedef enum sample_units { EDGE_TO_EDGE, CORNER_TO_CORNER, IN_PIXELS } sample_units;

typedef struct sample_params {
    sample_filter filter;
    sample_border border;
    sample_units units;
} sample_params;

/* Images [N, k extents, C] and points [N, ..., k] give [N, ..., C]. A point lists the innermost
 * axis first: x, y, z. */
extern const operation iso_sample_op;

/* How a bin of a region becomes one value. LARGEST_PIXEL does not interpolate. */
typedef enum bin_summary { MEAN_OF_SAMPLES, LARGEST_TERM, LARGEST_PIXEL } bin_summary;

enum { MAX_BIN_SAMPLES = 4096 };

typedef struct region_params {
    int64_t bins[2]; /* down, across */
    int64_t samples; /* per bin and axis; 0 for about one per pixel */
    bin_summary summary;
    int is_half_pixel; /* boxes count from the image's edge, not its first pixel's centre */
} region_params;

/* Images [N, H, W, C], boxes [R, 4] as x1 y1 x2 y2 in pixels, and the image of each box [R] give
 * [R, bins down, bins across, C]. */
extern const operation iso_regions_op;

#endif
