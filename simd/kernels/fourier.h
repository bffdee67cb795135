/* One pass of Stockham's fast Fourier transform, which needs no reordering afterwards.
 *
 * It works in double precision. In float32 the small bins of a steady signal cancel to exactly
 * zero, and a vocoder that takes their phase as atan(imaginary / real) then gives nothing but NaN.
 */
#ifndef ISO_SIMD_KERNELS_FOURIER_H
#define ISO_SIMD_KERNELS_FOURIER_H

#include <stddef.h>

typedef struct complex_number {
    double real, imaginary;
} complex_number;

/* It turns `width` transforms of `length` points into radix * width transforms that are `radix`
 * times shorter. A point is a row with a double for each transform.
 * Each imaginary part lies length * width doubles after its real part. */
typedef struct fourier_pass {
    double *to;
    const double *from;
    ptrdiff_t length, width, radix;
    const complex_number *roots; /* e^(-2 pi i k / length) is roots[k * root_stride] */
    ptrdiff_t root_stride;
} fourier_pass;

typedef struct fourier_kernels {
    void (*pass)(const fourier_pass *p);
} fourier_kernels;

#endif
