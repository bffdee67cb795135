/* AVX-512's intrinsics through SIMDe, to test avx512.h on a CPU without them, and the few that
 * SIMDe 0.7 lacks. */
#ifndef ISO_SIMD_VECTOR_AVX512_EMULATED_H
#define ISO_SIMD_VECTOR_AVX512_EMULATED_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

typedef union emulated_lanes {
    simde__m512 vector;
    simde__m512i bits;
    float floats[16];
    int32_t integers[16];
} emulated_lanes;

static inline simde__m512 emulated_masked_load(unsigned mask, const float *p) {
    emulated_lanes result;
    for (int i = 0; i < 16; i++) result.floats[i] = mask >> i & 1 ? p[i] : 0.0f;
    return result.vector;
}

static inline void emulated_masked_store(float *p, unsigned mask, simde__m512 v) {
    emulated_lanes lanes = {.vector = v};
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) p[i] = lanes.floats[i];
}

static inline simde__m512 emulated_convert(simde__m512i x) {
    emulated_lanes lanes = {.bits = x};
    for (int i = 0; i < 16; i++) lanes.floats[i] = (float)lanes.integers[i];
    return lanes.vector;
}

static inline simde__m512i emulated_shift_right(simde__m512i x, int count) {
    emulated_lanes lanes = {.bits = x};
    for (int i = 0; i < 16; i++) lanes.integers[i] >>= count;
    return lanes.bits;
}

static inline simde__m512i emulated_extend_halves(simde__m256i x) {
    emulated_lanes lanes;
    uint16_t halves[16];
    simde_mm256_storeu_si256((void *)halves, x);
    for (int i = 0; i < 16; i++) lanes.integers[i] = halves[i];
    return lanes.bits;
}

static inline simde__m512 emulated_widen_float16(simde__m256i x) {
    emulated_lanes lanes;
    simde_mm256_storeu_ps(lanes.floats, _mm256_cvtph_ps(simde_mm256_castsi256_si128(x)));
    simde_mm256_storeu_ps(lanes.floats + 8, _mm256_cvtph_ps(simde_mm256_extracti128_si256(x, 1)));
    return lanes.vector;
}

static inline simde__m512i emulated_bytes_to_words(simde__m128i x) {
    const union {
        simde__m128i vector;
        uint8_t bytes[16];
    } from = {x};
    emulated_lanes lanes;
    for (int i = 0; i < 16; i++) lanes.integers[i] = from.bytes[i];
    return lanes.bits;
}

/* Two quarters of a and then two of b, each chosen by two bits. */
static inline simde__m512 emulated_shuffle_quarters(simde__m512 a, simde__m512 b, int choices) {
    emulated_lanes sources[2] = {{.vector = a}, {.vector = b}}, result;
    for (int i = 0; i < 16; i++)
        result.floats[i] = sources[i / 8].floats[(choices >> (i / 4 * 2) & 3) * 4 + i % 4];
    return result.vector;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_cvtepi32_ps
#undef _mm512_srai_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtph_ps
#undef _mm512_shuffle_f32x4
#undef _mm512_madd_epi16
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#define _mm512_maskz_loadu_ps emulated_masked_load
#define _mm512_mask_storeu_ps emulated_masked_store
#define _mm512_cvtepi32_ps emulated_convert
#define _mm512_cvtepu16_epi32 emulated_extend_halves
#define _mm512_cvtph_ps emulated_widen_float16
#define _mm512_srai_epi32 emulated_shift_right
#define _mm512_shuffle_f32x4 emulated_shuffle_quarters
#define _mm512_madd_epi16 simde_mm512_madd_epi16 /* its alias takes the wrong arguments */
#define _mm512_cvtepu8_epi16(x) _mm512_and_si512(_mm512_cvtepi8_epi16(x), _mm512_set1_epi16(0xFF))
#define _mm512_cvtepu8_epi32 emulated_bytes_to_words
// NOLINTEND(bugprone-reserved-identifier)

#endif
