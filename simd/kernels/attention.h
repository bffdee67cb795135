/* The softmax between attention's two products, with lanes across queries. */
#ifndef ISO_SIMD_KERNELS_ATTENTION_H
#define ISO_SIMD_KERNELS_ATTENTION_H

#include <stddef.h>

/* A panel is a packed one, whose width is whole vectors. */
typedef struct attention_kernels {
    /* Turns each score into exp(score - its column's maximum), and sums each column. */
    void (*exponentiate)(float *panel, ptrdiff_t rows, ptrdiff_t width, float *sums);
} attention_kernels;

#endif
