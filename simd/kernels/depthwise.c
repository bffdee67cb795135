#include "kernels/depthwise.h"

#include "kernels/epilogue.h"

enum { MOST_PIXELS = VECTOR_REGISTERS >= 32 ? 8 : 4 };

/* `pixels` outputs from `first` on, in the channels from `begin` to `end`. Given a `stride`, in
 * taps, the kernel is three wide, and windows that overlap share their loads. */
static ALWAYS_INLINE void convolve_pixels(const depthwise_line *line,
                                          const register_epilogue *finish, ptrdiff_t first,
                                          ptrdiff_t begin, ptrdiff_t end, const int pixels,
                                          const int stride, const bool is_ragged) {
    const depthwise_line l = *line;
    const register_epilogue e = *finish;
    for (ptrdiff_t c = begin; c < end; c += LANES) {
        ptrdiff_t lanes = is_ragged ? end - c : LANES;
        vec sums[MOST_PIXELS];
        UNROLLED
        for (int p = 0; p < pixels; p++) sums[p] = vec_zero();
        const float *weights = l.weights + c;
        for (ptrdiff_t y = 0; y < l.kernel[0]; y++) {
            const float *in = l.in + first * l.window_step + l.line_offsets[y] + c;
            if (stride) {
                vec taps[3];
                UNROLLED
                for (int x = 0; x < 3; x++, weights += l.weights_stride)
                    taps[x] = vec_load(weights);
                _Pragma("GCC unroll 32") for (int i = 0; i < (pixels - 1) * stride + 3;
                                              i++, in += l.tap_step) {
                    vec value = vec_load(in);
                    UNROLLED
                    for (int x = 0; x < 3; x++) {
                        int p = (i - x) / stride;
                        if (i >= x && (i - x) % stride == 0 && p < pixels)
                            sums[p] = vec_madd(value, taps[x], sums[p]);
                    }
                }
                continue;
            }
            for (ptrdiff_t x = 0; x < l.kernel[1]; x++, weights += l.weights_stride) {
                UNROLLED
                for (int p = 0; p < pixels; p++) {
                    vec value = vec_load_some(in + p * l.window_step + x * l.tap_step, lanes);
                    sums[p] = vec_madd(value, vec_load(weights), sums[p]);
                }
            }
        }
        UNROLLED
        for (int p = 0; p < pixels; p++)
            vec_store_some(l.out + (first + p) * l.out_stride + c,
                           finish_vector(&e, sums[p], first + p, c, lanes), lanes);
    }
}

typedef void pixel_group(const depthwise_line *l, const register_epilogue *e, ptrdiff_t first,
                         ptrdiff_t begin, ptrdiff_t end);

#define PIXEL_GROUP(name, pixels, stride, is_ragged)                                               \
    static void name(const depthwise_line *l, const register_epilogue *e, ptrdiff_t first,         \
                     ptrdiff_t begin, ptrdiff_t end) {                                             \
        convolve_pixels(l, e, first, begin, end, pixels, stride, is_ragged);                       \
    }
PIXEL_GROUP(many_at_stride_1, MOST_PIXELS, 1, false)
PIXEL_GROUP(four_at_stride_1, 4, 1, false)
PIXEL_GROUP(four_at_stride_2, 4, 2, false)
PIXEL_GROUP(four_of_any_kernel, 4, 0, false)
PIXEL_GROUP(one_ragged, 1, 0, true)

static void convolve(const depthwise_line *l) {
    register_epilogue e = register_half(&l->finish);
    pixel_group *group = four_of_any_kernel;
    ptrdiff_t size = 4;
    if (l->kernel[1] == 3 && l->window_step == 2 * l->tap_step) group = four_at_stride_2;
    if (l->kernel[1] == 3 && l->window_step == l->tap_step) {
        if (l->pixels >= MOST_PIXELS) size = MOST_PIXELS;
        group = size > 4 ? many_at_stride_1 : four_at_stride_1;
    }

    ptrdiff_t whole = l->pixels < size ? 0 : l->channels / LANES * LANES;
    /* The last group overlaps the one before it, rather than being smaller. */
    for (ptrdiff_t x = 0; whole && x < l->pixels; x += size)
        group(l, &e, x + size <= l->pixels ? x : l->pixels - size, 0, whole);
    for (ptrdiff_t x = 0; whole < l->channels && x < l->pixels; x++)
        one_ragged(l, &e, x, whole, l->channels);
    finish_in_memory(&l->finish, l->out, l->out_stride, 0, l->pixels, l->channels);
}

const depthwise_kernels KERNEL_TABLE(depthwise) = {convolve};
