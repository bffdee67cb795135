/* VNNI's vpdpbusd at either width, as Intel's manual defines it, for a CPU without it. SIMDe 0.7
 * lacks it. */
#ifndef ISO_SIMD_VECTOR_VNNI_EMULATED_H
#define ISO_SIMD_VECTOR_VNNI_EMULATED_H

static inline vec_bits quads_dot(vec_bits sum, vec_bits a, vec_bits b) {
    union {
        vec_bits vector;
        uint32_t words[LANES];
        uint8_t u8[4 * LANES];
        int8_t i8[4 * LANES];
    } total = {sum}, left = {a}, right = {b};
    for (int i = 0; i < 4 * LANES; i++) total.words[i / 4] += (uint32_t)(left.u8[i] * right.i8[i]);
    return total.vector;
}

#endif
