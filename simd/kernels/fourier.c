#include "kernels/fourier.h"

#include "kernel_set.h"
#include "vector.h"

/* to = the sum of factors[j] times the row that is j * spacing floats after `from`. */
static inline void mix_rows(const fourier_pass *p, float *to, const float *from, ptrdiff_t spacing,
                            const complex_float *factors) {
    const ptrdiff_t width = p->width, plane = p->length * width, radix = p->radix;
    for (ptrdiff_t column = 0; column < width; column += LANES) {
        const ptrdiff_t lanes = width - column;
        vec real = vec_zero(), minus = vec_zero(), first = vec_zero(), second = vec_zero();
        for (ptrdiff_t j = 0; j < radix; j++) {
            const float *row = from + j * spacing + column;
            const vec a = vec_load_some(row, lanes), b = vec_load_some(row + plane, lanes);
            const vec c = vec_load_splat(&factors[j].real);
            const vec d = vec_load_splat(&factors[j].imaginary);
            real = vec_madd(a, c, real);
            minus = vec_madd(b, d, minus);
            first = vec_madd(a, d, first);
            second = vec_madd(b, c, second);
        }
        vec_store_some(to + column, vec_sub(real, minus), lanes);
        vec_store_some(to + column + plane, vec_add(first, second), lanes);
    }
}

/* A butterfly's own factor and the twiddle after it are one root, so each is rounded once. */
static void pass(const fourier_pass *p) {
    const ptrdiff_t shorter = p->length / p->radix;
    complex_float factors[LARGEST_RADIX];
    for (ptrdiff_t point = 0; point < shorter; point++)
        for (ptrdiff_t k = 0; k < p->radix; k++) {
            for (ptrdiff_t j = 0, power = k * point; j < p->radix; j++, power += k * shorter) {
                if (power >= p->length) power -= p->length;
                factors[j] = p->roots[power * p->root_stride];
            }
            mix_rows(p, p->to + (point * p->radix + k) * p->width, p->from + point * p->width,
                     shorter * p->width, factors);
        }
}

const fourier_kernels KERNEL_TABLE(fourier) = {pass};
