/* The vector layer on wasm SIMD, with relaxed SIMD's multiply-add when fused. vector.h documents
 * it. V8 keeps one of x86's sixteen vector registers for itself. */
#ifndef ISO_SIMD_VECTOR_WASM_H
#define ISO_SIMD_VECTOR_WASM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

#define VECTOR_NAME "wasm"
#define LANES 4
#define VECTOR_REGISTERS 15
#define VECTOR_PREFETCHES 0

typedef v128_t vec;
typedef v128_t vec_mask;
typedef v128_t vec_bits;

static inline vec vec_zero(void) { return wasm_f32x4_splat(0.0f); }
static inline vec vec_splat(float x) { return wasm_f32x4_splat(x); }
static inline vec vec_load_splat(const float *p) { return wasm_v128_load32_splat(p); }
static inline vec vec_load(const float *p) { return wasm_v128_load(p); }
static inline void vec_store(float *p, vec v) { wasm_v128_store(p, v); }
static inline vec vec_load_bfloat16(const uint16_t *p) {
    return wasm_i32x4_shl(wasm_u32x4_load16x4(p), 16);
}
static inline void vec_prefetch(const void *p) { (void)p; }

static inline vec vec_load_first(const float *p, ptrdiff_t n) {
    if (n == LANES) return vec_load(p);
    if (n < 2) return n == 1 ? wasm_v128_load32_zero(p) : vec_zero();
    vec pair = wasm_v128_load64_zero(p);
    return n == 2 ? pair : wasm_v128_load32_lane(p + 2, pair, 2);
}

static inline void vec_store_first(float *p, vec v, ptrdiff_t n) {
    if (n == LANES) {
        vec_store(p, v);
        return;
    }
    if (n == 1) wasm_v128_store32_lane(p, v, 0);
    if (n >= 2) wasm_v128_store64_lane(p, v, 0);
    if (n == 3) wasm_v128_store32_lane(p + 2, v, 2);
}

static inline vec vec_add(vec a, vec b) { return wasm_f32x4_add(a, b); }
static inline vec vec_sub(vec a, vec b) { return wasm_f32x4_sub(a, b); }
static inline vec vec_mul(vec a, vec b) { return wasm_f32x4_mul(a, b); }
static inline vec vec_div(vec a, vec b) { return wasm_f32x4_div(a, b); }
static inline vec vec_sqrt(vec x) { return wasm_f32x4_sqrt(x); }
static inline vec vec_neg(vec x) { return wasm_f32x4_neg(x); }
static inline vec vec_abs(vec x) { return wasm_f32x4_abs(x); }
static inline vec vec_floor(vec x) { return wasm_f32x4_floor(x); }
static inline vec vec_ceil(vec x) { return wasm_f32x4_ceil(x); }
static inline vec vec_round(vec x) { return wasm_f32x4_nearest(x); }
static inline vec vec_at_least(vec x, vec low) { return wasm_f32x4_pmax(x, low); }
static inline vec vec_at_most(vec x, vec high) { return wasm_f32x4_pmin(x, high); }

static inline vec vec_madd(vec a, vec b, vec c) {
#if SIMD_FUSED
    return wasm_f32x4_relaxed_madd(a, b, c);
#else
    return vec_add(vec_mul(a, b), c);
#endif
}

static inline vec_mask vec_less(vec a, vec b) { return wasm_f32x4_lt(a, b); }
static inline vec_mask vec_less_equal(vec a, vec b) { return wasm_f32x4_le(a, b); }
static inline vec_mask vec_equal(vec a, vec b) { return wasm_f32x4_eq(a, b); }
static inline vec_mask vec_not_equal(vec a, vec b) { return wasm_f32x4_ne(a, b); }
static inline vec_mask vec_mask_or(vec_mask a, vec_mask b) { return wasm_v128_or(a, b); }
static inline bool vec_mask_any(vec_mask mask) { return wasm_v128_any_true(mask); }
static inline vec vec_select(vec_mask mask, vec yes, vec no) {
    return wasm_v128_bitselect(yes, no, mask);
}

static inline vec_bits vec_to_bits(vec x) { return x; }
static inline vec vec_from_bits(vec_bits x) { return x; }
static inline vec vec_from_integers(vec_bits x) { return wasm_f32x4_convert_i32x4(x); }
static inline vec_bits bits_splat(uint32_t x) { return wasm_u32x4_splat(x); }
static inline vec_bits bits_add(vec_bits a, vec_bits b) { return wasm_i32x4_add(a, b); }
static inline vec_bits bits_sub(vec_bits a, vec_bits b) { return wasm_i32x4_sub(a, b); }
static inline vec_bits bits_and(vec_bits a, vec_bits b) { return wasm_v128_and(a, b); }
static inline vec_bits bits_or(vec_bits a, vec_bits b) { return wasm_v128_or(a, b); }
static inline vec_bits bits_xor(vec_bits a, vec_bits b) { return wasm_v128_xor(a, b); }
static inline vec_bits bits_shift_left(vec_bits x, int count) { return wasm_i32x4_shl(x, count); }
static inline vec_bits bits_shift_right(vec_bits x, int count) { return wasm_i32x4_shr(x, count); }

static inline vec zip_low(vec a, vec b) { return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5); }
static inline vec zip_high(vec a, vec b) { return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7); }

static inline void vec_transpose(vec rows[LANES]) {
    vec low_even = zip_low(rows[0], rows[2]), high_even = zip_high(rows[0], rows[2]);
    vec low_odd = zip_low(rows[1], rows[3]), high_odd = zip_high(rows[1], rows[3]);
    rows[0] = zip_low(low_even, low_odd);
    rows[1] = zip_high(low_even, low_odd);
    rows[2] = zip_low(high_even, high_odd);
    rows[3] = zip_high(high_even, high_odd);
}

static inline vec vec_load_evens(const float *p) {
    return wasm_i32x4_shuffle(vec_load(p), vec_load(p + LANES - 1), 0, 2, 5, 7);
}

static inline void vec_store_triples(float *p, vec a, vec b, vec c) {
    vec ab = wasm_i32x4_shuffle(a, b, 0, 2, 4, 6), bc = wasm_i32x4_shuffle(b, c, 1, 3, 5, 7);
    vec ca = wasm_i32x4_shuffle(c, a, 0, 2, 5, 7);
    vec_store(p, wasm_i32x4_shuffle(ab, ca, 0, 2, 4, 6));
    vec_store(p + LANES, wasm_i32x4_shuffle(bc, ab, 0, 2, 5, 7));
    vec_store(p + 2 * LANES, wasm_i32x4_shuffle(ca, bc, 1, 3, 5, 7));
}

#endif
