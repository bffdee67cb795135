/* Each transform is one-dimensional, and is applied down the columns and then along the rows.
 * F(2, 3) interpolates at 0, ±1 and infinity. F(4, 3) does so at 0, ±A, ±B and infinity: 5/8 and
 * 3/2 lose about half as much to rounding as the customary 1 and 2. */
#include "kernels/winograd.h"

#include "kernels/epilogue.h"

#define A 0.625f
#define B 1.5f

static inline vec scaled(float factor, vec x) { return vec_mul(vec_splat(factor), x); }
static inline vec plus_scaled(vec base, float factor, vec x) {
    return vec_madd(vec_splat(factor), x, base);
}

/* The kernel's polynomial at ±point, over `divisor`. */
static ALWAYS_INLINE void evaluate(vec *pair, const vec g[3], float point, float divisor) {
    vec even = plus_scaled(g[0], point * point, g[2]);
    pair[0] = scaled(1 / divisor, plus_scaled(even, point, g[1]));
    pair[1] = scaled(1 / divisor, plus_scaled(even, -point, g[1]));
}

static ALWAYS_INLINE void weights_1d(vec *u, const vec g[3], const int side) {
    if (side == 2) {
        u[0] = g[0];
        evaluate(u + 1, g, 1, 2);
    } else {
        u[0] = scaled(1 / (A * A * B * B), g[0]);
        evaluate(u + 1, g, A, 2 * A * A * (A * A - B * B));
        evaluate(u + 3, g, B, 2 * B * B * (B * B - A * A));
    }
    u[side + 1] = g[2];
}

static ALWAYS_INLINE void input_1d(vec *v, const vec *d, const int side) {
    if (side == 2) {
        v[0] = vec_sub(d[0], d[2]);
        v[1] = vec_add(d[1], d[2]);
        v[2] = vec_sub(d[2], d[1]);
        v[3] = vec_sub(d[3], d[1]);
        return;
    }
    vec even = plus_scaled(d[4], -B * B, d[2]), odd = plus_scaled(d[3], -B * B, d[1]);
    v[0] = plus_scaled(even, -A * A, plus_scaled(d[2], -B * B, d[0]));
    v[5] = plus_scaled(plus_scaled(d[5], -B * B, d[3]), -A * A, odd);
    v[1] = plus_scaled(even, A, odd);
    v[2] = plus_scaled(even, -A, odd);
    even = plus_scaled(d[4], -A * A, d[2]);
    odd = plus_scaled(d[3], -A * A, d[1]);
    v[3] = plus_scaled(even, B, odd);
    v[4] = plus_scaled(even, -B, odd);
}

static ALWAYS_INLINE void output_1d(vec *y, const vec *m, const int side) {
    vec even_a = vec_add(m[1], m[2]), odd_a = vec_sub(m[1], m[2]);
    if (side == 2) {
        y[0] = vec_add(m[0], even_a);
        y[1] = vec_add(odd_a, m[3]);
        return;
    }
    vec even_b = vec_add(m[3], m[4]), odd_b = vec_sub(m[3], m[4]);
    y[0] = vec_add(vec_add(m[0], even_a), even_b);
    y[1] = plus_scaled(scaled(A, odd_a), B, odd_b);
    y[2] = plus_scaled(scaled(A * A, even_a), B * B, even_b);
    y[3] = plus_scaled(plus_scaled(m[5], A * A * A, odd_a), B * B * B, odd_b);
}

#define EACH(i, count) UNROLLED for (int i = 0; i < (count); i++)

static ALWAYS_INLINE void transform_weights(float *points, ptrdiff_t point_stride,
                                            const float *taps, ptrdiff_t count, const int side) {
    for (ptrdiff_t c = 0; c < count; c += LANES) {
        vec columns[3][MOST_PATCH_SIDE], line[3], result[MOST_PATCH_SIDE];
        EACH(x, 3) {
            EACH(y, 3) line[y] = vec_load(taps + (y * 3 + x) * count + c);
            weights_1d(columns[x], line, side);
        }
        float *point = points + c;
        EACH(y, side + 2) {
            EACH(x, 3) line[x] = columns[x][y];
            weights_1d(result, line, side);
            EACH(x, side + 2) vec_store(point + x * point_stride, result[x]);
            point += (side + 2) * point_stride;
        }
    }
}

static ALWAYS_INLINE void transform_input(float *points, ptrdiff_t point_stride,
                                          const winograd_patch *patch, ptrdiff_t channels,
                                          const int side) {
    for (ptrdiff_t c = 0; c < channels; c += LANES) {
        vec columns[MOST_PATCH_SIDE][MOST_PATCH_SIDE], line[MOST_PATCH_SIDE],
            result[MOST_PATCH_SIDE];
        EACH(x, side + 2) {
            EACH(y, side + 2) line[y] = vec_load(patch->pixels[y][x] + c);
            input_1d(columns[x], line, side);
        }
        float *point = points + c;
        EACH(y, side + 2) {
            EACH(x, side + 2) line[x] = columns[x][y];
            input_1d(result, line, side);
            EACH(x, side + 2) {
                vec_store(point, result[x]);
                point += point_stride;
            }
        }
    }
}

static ALWAYS_INLINE void transform_output(const winograd_tile *tile, const float *points,
                                           ptrdiff_t point_stride, ptrdiff_t channels,
                                           const epilogue *finish, const int side) {
    const register_epilogue e = register_half(finish);
    for (ptrdiff_t c = 0; c < channels; c += LANES) {
        vec rows[MOST_PATCH_SIDE][MOST_TILE_SIDE], line[MOST_PATCH_SIDE], result[MOST_TILE_SIDE];
        const float *point = points + c;
        EACH(y, side + 2) {
            EACH(x, side + 2) {
                line[x] = vec_load(point);
                point += point_stride;
            }
            output_1d(rows[y], line, side);
        }
        EACH(x, side) {
            EACH(y, side + 2) line[y] = rows[y][x];
            output_1d(result, line, side);
            if (e.bias) {
                EACH(y, side) result[y] = vec_add(result[y], vec_load(e.bias + c));
            }
            if (e.residual) {
                EACH(y, side) result[y] = vec_add(result[y], vec_load(tile->residuals[y][x] + c));
            }
            if (e.clamps) {
                EACH(y, side) result[y] = vec_clamp(result[y], vec_splat(e.low), vec_splat(e.high));
            }
            EACH(y, side) vec_store(tile->pixels[y][x] + c, result[y]);
        }
    }
}

#define TRANSFORMS(side)                                                                           \
    static void weights_##side(float *points, ptrdiff_t stride, const float *taps,                 \
                               ptrdiff_t count) {                                                  \
        transform_weights(points, stride, taps, count, side);                                      \
    }                                                                                              \
    static void input_##side(float *points, ptrdiff_t stride, const winograd_patch *patch,         \
                             ptrdiff_t channels) {                                                 \
        transform_input(points, stride, patch, channels, side);                                    \
    }                                                                                              \
    static void output_##side(const winograd_tile *tile, const float *points, ptrdiff_t stride,    \
                              ptrdiff_t channels, const epilogue *finish) {                        \
        transform_output(tile, points, stride, channels, finish, side);                            \
    }
TRANSFORMS(2)
TRANSFORMS(4)

static void activate(const epilogue *finish, float *out, ptrdiff_t out_stride, ptrdiff_t pixels,
                     ptrdiff_t channels) {
    finish_in_memory(finish, out, out_stride, 0, pixels, channels);
}

const winograd_kernels KERNEL_TABLE(winograd) = {
    {weights_2, input_2, output_2}, {weights_4, input_4, output_4}, activate};
