/* How wide this back end's panels are, and loading from them in each encoding. */
#ifndef ISO_SIMD_KERNELS_PANELS_H
#define ISO_SIMD_KERNELS_PANELS_H

#include "kernels/narrow.h"
#include "vector.h"

#if VECTOR_REGISTERS >= 32
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif

enum { PANEL_WIDTH = PANEL_VECTORS * LANES };

/* The floats from the `index`th unit of a panel on. */
static ALWAYS_INLINE vec load_floats(const void *panel, ptrdiff_t index, encoding e) {
    if (e == FLOAT32S) return vec_load((const float *)panel + index);
    const uint16_t *halves = (const uint16_t *)panel + index;
    return e == FLOAT16S ? vec_load_float16(halves) : vec_load_bfloat16(halves);
}

static inline vec_bits load_words(const void *panel, ptrdiff_t index) {
    return vec_to_bits(load_floats(panel, index, FLOAT32S));
}

#endif
