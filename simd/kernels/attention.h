/* The softmax between attention's two products, with lanes across queries. */
#ifndef ISO_SIMD_KERNELS_ATTENTION_H
#define ISO_SIMD_KERNELS_ATTENTION_H

#include <stddef.h>

typedef struct attention_kernels {
    /* Packs exp(score - its column's maximum) into panels, and sums each column. `width` is whole
     * vectors. If it is one panel's at most, `panels` may be `scores`. */
    void (*exponentiate)(float *panels, const float *scores, ptrdiff_t rows, ptrdiff_t width,
                         float *sums);
} attention_kernels;

#endif
