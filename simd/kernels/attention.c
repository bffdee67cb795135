#include "kernels/attention.h"

#include "kernel_set.h"
#include "kernels/product.h"
#include "kernels/reduce.h"
#include "math/functions.h"

/* It skips a NaN, which reaches the sum all the same. Two chains hide the latency. */
static vec peak_of(const float *column, ptrdiff_t rows, ptrdiff_t width) {
    vec even = vec_load(column), odd = vec_load(column + (rows - 1) * width);
    for (ptrdiff_t r = 0; r + 1 < rows; r += 2) {
        even = vec_at_least(even, vec_load(column + r * width));
        odd = vec_at_least(odd, vec_load(column + (r + 1) * width));
    }
    return vec_at_least(even, odd);
}

extern const product_kernels KERNEL_TABLE(product);

static void exponentiate(float *panels, const float *scores, ptrdiff_t rows, ptrdiff_t width,
                         float *sums) {
    ptrdiff_t panel_width = KERNEL_TABLE(product).panel_width;
    for (ptrdiff_t c = 0; c < width; c += LANES) {
        ptrdiff_t first = c - c % panel_width, spacing = fewer(width - first, panel_width);
        float *packed = panels + first * rows + c - first;
        const float *score = scores + c;
        vec peak = peak_of(score, rows, width), total = vec_zero();
        for (ptrdiff_t remaining = rows; remaining > 0; remaining -= SUM_BLOCK) {
            vec sum = vec_zero();
            for (ptrdiff_t n = fewer(remaining, SUM_BLOCK); n;
                 n--, score += width, packed += spacing) {
                vec weight = vec_exp(vec_sub(vec_load(score), peak));
                vec_store(packed, weight);
                sum = vec_add(sum, weight);
            }
            total = vec_add(total, sum);
        }
        vec_store(sums + c, total);
    }
}

const attention_kernels KERNEL_TABLE(attention) = {exponentiate};
