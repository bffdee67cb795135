/* The vector layer has only 32-bit lanes, so these are plain loops that compilers vectorise. */
#include "kernels/typed.h"

#include "kernel_set.h"
#include "vector.h"

#include <math.h>
#include <string.h>

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT                                                                                \
    _Pragma("clang loop vectorize(assume_safety) interleave(disable) unroll(disable)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The mask tells the compiler that no single elements are left over. */
#define EACH(i) INDEPENDENT for (ptrdiff_t i = 0; i < (count & -TYPED_MULTIPLE); i++)

/* Defines a function that gives each element of `to` as an expression of the element `x`. */
#define CONVERSION(name, to_type, from_type, expression)                                           \
    static NEVER_INLINE void name(void *to, const void *from, ptrdiff_t count) {                   \
        EACH(i) {                                                                                  \
            const from_type x = ((const from_type *)from)[i];                                      \
            ((to_type *)to)[i] = (to_type)(expression);                                            \
        }                                                                                          \
    }

typedef union float_bits {
    float value;
    int32_t bits;
} float_bits;

static inline int32_t magnitude_of(float x) { return (float_bits){x}.bits & INT32_MAX; }

CONVERSION(i32_from_u8, int32_t, uint8_t, x)
CONVERSION(i32_from_i8, int32_t, int8_t, x)
CONVERSION(i32_from_i64, int32_t, int64_t, x)
CONVERSION(i32_from_f32, int32_t, float, x)
CONVERSION(f32_from_i32, float, int32_t, x)
CONVERSION(f32_from_f64, float, double, x)
CONVERSION(bool_from_u8, uint8_t, uint8_t, x != 0)
CONVERSION(bool_from_i32, uint8_t, int32_t, x != 0)
CONVERSION(bool_from_f32, uint8_t, float, magnitude_of(x) != 0)
CONVERSION(byte_from_i32, uint8_t, int32_t, x)
CONVERSION(i64_from_i32, int64_t, int32_t, x)
CONVERSION(f64_from_f32, double, float, x)

#ifdef VECTOR_STORES_FLOAT16
static void f16_from_f32(void *to, const void *from, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        vec_store_float16((uint16_t *)to + i, vec_load((const float *)from + i));
}
#else
/* A choice by masks, which no compiler turns into a branch. */
static inline uint32_t either(bool condition, uint32_t yes, uint32_t no) {
    return no ^ ((yes ^ no) & (0U - condition));
}

static inline uint32_t float16_of(float x) {
    const int32_t size = magnitude_of(x);
    /* In 0.5 + x, the last bit is worth one step of a subnormal float16, so the sum rounds x. */
    const float rounded = (float_bits){.bits = size}.value + 0.5F;
    const uint32_t subnormal = (uint32_t)(float_bits){rounded}.bits - 0x3F000000U;
    const uint32_t normal = ((uint32_t)size - (112U << 23) + 0xFFFU + (size >> 13 & 1)) >> 13;
    const uint32_t beyond = either(size > 0x7F800000, 0x7E00, 0x7C00);
    const uint32_t finite = either(size < 0x38800000, subnormal, normal);
    return ((uint32_t)(float_bits){x}.bits >> 16 & 0x8000) |
           either(size >= 0x47800000, beyond, finite);
}

CONVERSION(f16_from_f32, uint16_t, float, float16_of(x))
#endif

static void f32_from_f16(void *to, const void *from, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        vec_store((float *)to + i, vec_load_float16((const uint16_t *)from + i));
}

static void f32_from_bf16(void *to, const void *from, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES)
        vec_store((float *)to + i, vec_load_bfloat16((const uint16_t *)from + i));
}

static bool integers_fit_i32(const int64_t *values, ptrdiff_t count) {
    uint64_t seen = 0;
    EACH(i) seen |= (uint64_t)values[i] + 0x80000000U;
    return seen >> 32 == 0;
}

static bool floats_fit_i32(const float *values, ptrdiff_t count) {
    int32_t room = 0;
    EACH(i) room |= 0x4EFFFFFF - magnitude_of(values[i]);
    return room >= 0;
}

typedef void conversion(void *to, const void *from, ptrdiff_t count);

/* Converts in up to three steps: to i32 or f32, between those two, and on to the target. */
static bool convert(void *to, stored_as to_type, const void *from, stored_as from_type,
                    ptrdiff_t count) {
    static conversion *const inward[AS_F64 + 1] = {
        [AS_BOOL] = i32_from_u8, [AS_U8] = i32_from_u8,   [AS_I8] = i32_from_i8,
        [AS_I64] = i32_from_i64, [AS_F16] = f32_from_f16, [AS_BF16] = f32_from_bf16,
        [AS_F64] = f32_from_f64};
    static conversion *const outward[AS_F64 + 1] = {
        [AS_BOOL] = bool_from_i32, [AS_U8] = byte_from_i32, [AS_I8] = byte_from_i32,
        [AS_I64] = i64_from_i32,   [AS_F16] = f16_from_f32, [AS_F64] = f64_from_f32};
    const bool from_float = from_type >= AS_F32, to_float = to_type >= AS_F32;
    const bool rounds_twice =
        from_type == AS_F64 ? to_type != AS_F32 : to_type == AS_F64 && !from_float;
    if (from_type == AS_OTHER || to_type == AS_OTHER || to_type == AS_BF16 || rounds_twice ||
        (from_type == AS_I64 && !integers_fit_i32(from, count)))
        return false;

    if (from_type == AS_U8 && to_type == AS_BOOL) return bool_from_u8(to, from, count), true;

    conversion *change = from_float == to_float ? NULL : to_float ? f32_from_i32 : i32_from_f32;
    conversion *last = outward[to_type];
    if (from_float && to_type == AS_BOOL) change = NULL, last = bool_from_f32;

    _Alignas(64) int32_t integers[TYPED_BLOCK];
    _Alignas(64) float floats[TYPED_BLOCK];
    if (inward[from_type]) {
        void *words = !change && !last ? to : from_float ? (void *)floats : integers;
        inward[from_type](words, from, count);
        from = words;
    }
    if (change) {
        if (from_float && !floats_fit_i32(from, count)) return false;
        void *words = !last ? to : to_float ? (void *)floats : integers;
        change(words, from, count);
        from = words;
    }
    if (last) last(to, from, count);
    return true;
}

#define FORMULA(name, type, expression)                                                            \
    case FORMULA_##name:                                                                           \
        EACH(i) {                                                                                  \
            const type x = ((const type *)a)[i], y = ((const type *)b)[i];                         \
            ((type *)to)[i] = (type)(expression);                                                  \
        }                                                                                          \
        break;

/* `bits` is an unsigned type, in which arithmetic wraps. */
#define COMMON_FORMULAS(type, bits)                                                                \
    FORMULA(ADD, bits, x + y)                                                                      \
    FORMULA(SUB, bits, x - y)                                                                      \
    FORMULA(MUL, bits, (x) * (y))                                                                  \
    FORMULA(LESS, type, x < y)                                                                     \
    FORMULA(LESS_EQUAL, type, x <= y)                                                              \
    FORMULA(EQUAL, type, x == y)                                                                   \
    FORMULA(NOT_EQUAL, type, x != y)

#define INTEGER_FORMULAS(type, bits)                                                               \
    COMMON_FORMULAS(type, bits)                                                                    \
    FORMULA(MAXIMUM, type, x > y ? x : y)                                                          \
    FORMULA(MINIMUM, type, x < y ? x : y)

#define SHIFTS(bits)                                                                               \
    FORMULA(SHIFT_LEFT, bits, y < 8 * sizeof x ? x << y : 0)                                       \
    FORMULA(SHIFT_RIGHT, bits, y < 8 * sizeof x ? x >> y : 0)

static void combine_bytes(formula f, void *to, const void *a, const void *b, ptrdiff_t count) {
    switch (f) {
        INTEGER_FORMULAS(uint8_t, uint8_t)
        FORMULA(AND, uint8_t, (x) & (y))
        FORMULA(OR, uint8_t, x | y)
        FORMULA(XOR, uint8_t, x ^ y)
    default: break;
    }
}

static void combine(formula f, stored_as type, void *to, const void *a, const void *b,
                    ptrdiff_t count) {
    if (f == FORMULA_GREATER || f == FORMULA_GREATER_EQUAL)
        combine(f == FORMULA_GREATER ? FORMULA_LESS : FORMULA_LESS_EQUAL, type, to, b, a, count);
    else if (type == AS_U8 || f == FORMULA_AND || f == FORMULA_OR || f == FORMULA_XOR)
        combine_bytes(f, to, a, b, count * (type == AS_U8 ? 1 : type == AS_I32 ? 4 : 8));
    else if (type == AS_I32)
        switch (f) {
            INTEGER_FORMULAS(int32_t, uint32_t)
            SHIFTS(uint32_t)
        default: break;
        }
    else if (type == AS_I64)
        switch (f) {
            INTEGER_FORMULAS(int64_t, uint64_t)
            SHIFTS(uint64_t)
        default: break;
        }
    else
        switch (f) {
            COMMON_FORMULAS(double, double)
            FORMULA(DIV, double, x / y)
        default: break;
        }
}

#define MULTIPLY_ROW(type)                                                                         \
    type sums[TYPED_COLUMNS] = {0};                                                                \
    for (ptrdiff_t k = 0; k < depth; k++) {                                                        \
        const type x = ((const type *)row)[k * spacing],                                           \
                   *y = (const type *)matrix + k * row_stride;                                     \
        INDEPENDENT for (int i = 0; i < TYPED_COLUMNS; i++) sums[i] += x * y[i];                   \
    }                                                                                              \
    memcpy(to, sums, sizeof sums)

static void multiply_row(stored_as type, void *to, const void *row, ptrdiff_t spacing,
                         const void *matrix, ptrdiff_t row_stride, ptrdiff_t depth) {
    if (type == AS_F64) {
        MULTIPLY_ROW(double);
    } else {
        MULTIPLY_ROW(uint64_t);
    }
}

/* Finds the angle of the point (x, y). It is measured from the nearest of the two axes and the
 * diagonal, so the series for atan only meets tangents below 0.42. */
static void angles(float *values, ptrdiff_t count, bool are_sines, bool gives_complement) {
    const double diagonal = 0.7853981633974483;
    /* As numbers, the two choices leave the loop free of branches, which gcc needs to vectorise. */
    const double sine = are_sines, start = gives_complement ? 2 * diagonal : -0.0;
    const double direction = gives_complement ? -1 : 1;
    EACH(i) {
        const double y = fabs((double)values[i]) > 1e30 ? 1e30 : fabs((double)values[i]);
        const double x = sqrt(1 - sine * y * y);
        const double low = y < x ? y : x, high = y < x ? x : y;
        const double diagonals = low > 0.4142 * high ? 1 : 0;
        const double t = (low - diagonals * high) / (high + diagonals * low);
        double sum = 0;
        UNROLLED
        for (int n = 23; n > 0; n -= 2) sum = 1.0 / n - t * t * sum;
        const double flat = diagonals * diagonal + t * sum;
        const double angle = copysign(y < x ? flat : 2 * diagonal - flat, values[i]);
        values[i] = (float)(start + direction * angle);
    }
}

const typed_kernels KERNEL_TABLE(typed) = {convert, combine, multiply_row, angles};
