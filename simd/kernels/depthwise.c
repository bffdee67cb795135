#include "kernels/depthwise.h"

#include "kernels/epilogue.h"

enum { MOST_PIXELS = VECTOR_REGISTERS >= 32 ? 7 : 4 };

#define EACH_PIXEL UNROLLED for (int p = 0; p < pixels; p++)

/* A kernel row of `width` taps, where windows that are `stride` taps apart share their loads. */
static ALWAYS_INLINE void add_shared_taps(vec *sums, const depthwise_line *l, const float *in,
                                          const float *weights, const int pixels, const int width,
                                          const int stride) {
    vec taps[5];
    UNROLLED
    for (int x = 0; x < width; x++) taps[x] = vec_load(weights + x * l->weights_stride);
    UNROLLED
    for (int i = 0; i < (pixels - 1) * stride + width; i++, in += l->tap_spacing) {
        vec value = vec_load(in);
        UNROLLED
        for (int x = 0; x < width; x++) {
            int p = (i - x) / stride;
            if (i >= x && (i - x) % stride == 0 && p < pixels)
                sums[p] = vec_madd(value, taps[x], sums[p]);
        }
    }
}

static ALWAYS_INLINE void add_any_taps(vec *sums, const depthwise_line *l, const float *in,
                                       const float *weights, ptrdiff_t lanes, const int pixels) {
    for (ptrdiff_t x = 0; x < l->kernel[1]; x++) {
        vec tap = vec_load(weights + x * l->weights_stride);
        EACH_PIXEL sums[p] = vec_madd(
            vec_load_some(in + p * l->window_spacing + x * l->tap_spacing, lanes), tap, sums[p]);
    }
}

#ifdef VECTOR_PERMUTES
/* A kernel row of a convolution whose groups share a vector. Each lane takes its group's channels
 * in turn, which is the order of the matrix kernel. */
static ALWAYS_INLINE void add_group_taps(vec *sums, const depthwise_line *l, const float *in,
                                         const float *weights, const int pixels) {
    const vec_bits first = bits_and(bits_lane_numbers(), bits_splat(-(uint32_t)l->group_width));
    for (ptrdiff_t x = 0; x < l->kernel[1]; x++, in += l->tap_spacing) {
        vec values[MOST_PIXELS];
        EACH_PIXEL values[p] = vec_load(in + p * l->window_spacing);
        vec_bits lanes = first;
        for (ptrdiff_t k = 0; k < l->group_width; k++, weights += l->weights_stride) {
            const vec tap = vec_load(weights);
            EACH_PIXEL sums[p] = vec_madd(vec_permute(values[p], lanes), tap, sums[p]);
            lanes = bits_add(lanes, bits_splat(1));
        }
    }
}
#endif

/* What stands in the place of a stride, for the loops that take any. ANY_CHANNELS also takes less
 * than a vector of channels. */
enum { ANY_KERNEL = 0, ANY_CHANNELS = -1, WIDE_GROUPS = -2 };

static ALWAYS_INLINE void add_taps(vec *sums, const depthwise_line *l, const float *in,
                                   const float *weights, ptrdiff_t lanes, const int pixels,
                                   const int width, const int stride) {
    if (stride > 0) add_shared_taps(sums, l, in, weights, pixels, width, stride);
    if (stride == ANY_KERNEL || stride == ANY_CHANNELS)
        add_any_taps(sums, l, in, weights, lanes, pixels);
#ifdef VECTOR_PERMUTES
    if (stride == WIDE_GROUPS) add_group_taps(sums, l, in, weights, pixels);
#endif
}

/* The channels from `begin` to `end`, in groups of `pixels`. The last group overlaps the one before
 * it, rather than being smaller. */
static ALWAYS_INLINE void convolve_groups(const depthwise_line *l, const register_epilogue *e,
                                          ptrdiff_t begin, ptrdiff_t end, const int pixels,
                                          const int width, const int stride) {
    const ptrdiff_t row_stride =
        l->kernel[1] * l->weights_stride * (stride == WIDE_GROUPS ? l->group_width : 1);
    for (ptrdiff_t next = 0; next < l->pixels; next += pixels) {
        ptrdiff_t first = next + pixels <= l->pixels ? next : l->pixels - pixels;
        for (ptrdiff_t c = begin; c < end; c += LANES) {
            ptrdiff_t lanes = pixels == 1 || stride == ANY_CHANNELS ? end - c : LANES;
            vec sums[MOST_PIXELS];
            EACH_PIXEL sums[p] = vec_zero();
            for (ptrdiff_t y = 0; y < l->kernel[0]; y++) {
                const float *in = l->in + first * l->window_spacing + l->line_offsets[y] + c;
                add_taps(sums, l, in, l->weights + y * row_stride + c, lanes, pixels, width,
                         stride);
            }
            if (e->bias) {
                EACH_PIXEL sums[p] = vec_add(sums[p], vec_load_some(e->bias + c, lanes));
            }
            if (e->clamps) {
                EACH_PIXEL sums[p] = vec_clamp(sums[p], vec_splat(e->low), vec_splat(e->high));
            }
            ptrdiff_t out_stride = l->out_stride;
            float *out = l->out + first * out_stride + c;
            EACH_PIXEL vec_store_some(out + p * out_stride, sums[p], lanes);
        }
    }
}

typedef void group_loop(const depthwise_line *l, const register_epilogue *e, ptrdiff_t begin,
                        ptrdiff_t end);

#define GROUP_LOOP(name, pixels, width, stride)                                                    \
    static NEVER_INLINE void name(const depthwise_line *l, const register_epilogue *e,             \
                                  ptrdiff_t begin, ptrdiff_t end) {                                \
        convolve_groups(l, e, begin, end, pixels, width, stride);                                  \
    }
GROUP_LOOP(three_wide_at_stride_1, MOST_PIXELS, 3, 1)
GROUP_LOOP(three_wide_at_stride_2, MOST_PIXELS, 3, 2)
GROUP_LOOP(five_wide_at_stride_1, MOST_PIXELS, 5, 1)
GROUP_LOOP(five_wide_at_stride_2, MOST_PIXELS, 5, 2)
GROUP_LOOP(any_kernel, MOST_PIXELS, 0, ANY_KERNEL)
GROUP_LOOP(any_channels, MOST_PIXELS, 0, ANY_CHANNELS)
GROUP_LOOP(any_channels_singly, 1, 0, ANY_CHANNELS)
GROUP_LOOP(wide_groups, MOST_PIXELS, 0, WIDE_GROUPS)
GROUP_LOOP(wide_groups_singly, 1, 0, WIDE_GROUPS)

static void convolve(const depthwise_line *l) {
    const bool is_dense = l->window_spacing == l->tap_spacing,
               skips_one = l->window_spacing == 2 * l->tap_spacing;
    group_loop *loop = any_kernel,
               *rest = l->pixels < MOST_PIXELS ? any_channels_singly : any_channels;
    if (l->kernel[1] == 3 && (is_dense || skips_one))
        loop = is_dense ? three_wide_at_stride_1 : three_wide_at_stride_2;
    if (l->kernel[1] == 5 && (is_dense || skips_one) && VECTOR_REGISTERS >= 32)
        loop = is_dense ? five_wide_at_stride_1 : five_wide_at_stride_2;
    if (LANES > NARROWEST_WIDE_GROUP && l->group_width > 1)
        loop = wide_groups, rest = wide_groups_singly;

    /* A residual is rare here, so with one the whole epilogue is a separate pass. */
    register_epilogue e = l->finish.residual ? (register_epilogue){0} : register_half(&l->finish);
    ptrdiff_t whole = l->pixels < MOST_PIXELS ? 0 : l->channels / LANES * LANES;
    if (whole) loop(l, &e, 0, whole);
    if (whole < l->channels) rest(l, &e, whole, l->channels);
    if (l->finish.residual)
        KERNEL_TABLE(product).finish(&l->finish, l->out, l->out_stride, l->pixels, l->channels);
    else
        finish_in_memory(&l->finish, l->out, l->out_stride, 0, l->pixels, l->channels);
}

const depthwise_kernels KERNEL_TABLE(depthwise) = {convolve};
