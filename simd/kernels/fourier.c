#include "kernels/fourier.h"

#include "kernel_set.h"

#include <string.h>

/* to += factor * from, in a loop that compilers vectorise. */
static inline void add_row(double *restrict to_real, double *restrict to_imaginary,
                           const double *real, const double *imaginary, complex_number factor,
                           ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < width; i++) {
        to_real[i] += real[i] * factor.real - imaginary[i] * factor.imaginary;
        to_imaginary[i] += real[i] * factor.imaginary + imaginary[i] * factor.real;
    }
}

/* A butterfly's own factor and the twiddle after it are one root, so each is rounded once. */
static void pass(const fourier_pass *p) {
    const ptrdiff_t shorter = p->length / p->radix, width = p->width, plane = p->length * width;
    double *to = memset(p->to, 0, 2 * (size_t)plane * sizeof *to);
    for (ptrdiff_t point = 0; point < shorter; point++)
        for (ptrdiff_t k = 0; k < p->radix; k++, to += width)
            for (ptrdiff_t j = 0, power = k * point; j < p->radix; j++, power += k * shorter) {
                if (power >= p->length) power -= p->length;
                const double *from = p->from + (point + j * shorter) * width;
                add_row(to, to + plane, from, from + plane, p->roots[power * p->root_stride],
                        width);
            }
}

const fourier_kernels KERNEL_TABLE(fourier) = {pass};
