/* The transforms of Winograd's F(2, 3) and F(4, 3), with lanes across channels. */
#ifndef ISO_SIMD_KERNELS_WINOGRAD_H
#define ISO_SIMD_KERNELS_WINOGRAD_H

#include "kernels/product.h"

/* A tile of 2 or 4 outputs a side comes from a patch of two more, through as many points. */
enum { MOST_TILE_SIDE = 4, MOST_PATCH_SIDE = MOST_TILE_SIDE + 2 };

/* The lanes of the widest back end: the choice of an algorithm may not depend on the one in use. */
enum { WINOGRAD_MULTIPLE = 16 };

/* The caller points a pixel outside the image at zeros, or at a place to discard it. */
typedef struct winograd_patch {
    const float *pixels[MOST_PATCH_SIDE][MOST_PATCH_SIDE];
} winograd_patch;

typedef struct winograd_tile {
    float *pixels[MOST_TILE_SIDE][MOST_TILE_SIDE];
    const float *residuals[MOST_TILE_SIDE][MOST_TILE_SIDE];
} winograd_tile;

/* Point i's channels are at points + i * point_stride. Counts are multiples of WINOGRAD_MULTIPLE.
 */
typedef struct winograd_transforms {
    /* From nine taps, each `count` floats and one after another. */
    void (*weights)(float *points, ptrdiff_t point_stride, const float *taps, ptrdiff_t count);
    void (*input)(float *points, ptrdiff_t point_stride, const winograd_patch *patch,
                  ptrdiff_t channels);
    /* Applies only the part of the epilogue that `activate` does not. */
    void (*output)(const winograd_tile *tile, const float *points, ptrdiff_t point_stride,
                   ptrdiff_t channels, const epilogue *finish);
} winograd_transforms;

typedef struct winograd_kernels {
    winograd_transforms tile_of_2, tile_of_4;
    /* The rest of the epilogue, on a line of stored pixels. */
    void (*activate)(const epilogue *finish, float *out, ptrdiff_t out_stride, ptrdiff_t pixels,
                     ptrdiff_t channels);
} winograd_kernels;

#endif
