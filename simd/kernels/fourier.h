/* One pass of Stockham's fast Fourier transform, which needs no reordering afterwards. */
#ifndef ISO_SIMD_KERNELS_FOURIER_H
#define ISO_SIMD_KERNELS_FOURIER_H

#include <stddef.h>

enum { LARGEST_RADIX = 61 };

typedef struct complex_float {
    float real, imaginary;
} complex_float;

/* It turns `width` transforms of `length` points into radix * width transforms that are `radix`
 * times shorter. A point is a row with a float for each transform, and lanes run along the rows.
 * Each imaginary part lies length * width floats after its real part. */
typedef struct fourier_pass {
    float *to;
    const float *from;
    ptrdiff_t length, width, radix;
    const complex_float *roots; /* e^(-2 pi i k / length) is roots[k * root_stride] */
    ptrdiff_t root_stride;
} fourier_pass;

typedef struct fourier_kernels {
    void (*pass)(const fourier_pass *p);
} fourier_kernels;

#endif
