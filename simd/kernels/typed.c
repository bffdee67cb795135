/* The vector layer has only 32-bit lanes, so these are plain loops that compilers vectorise. */
#include "kernels/typed.h"

#include "kernel_set.h"
#include "kernels/doubles.h"
#include "vector.h"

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
CONVERSION(i32_from_i16, int32_t, int16_t, x)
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
static bool convert(void *to, iso_dtype to_type, const void *from, iso_dtype from_type,
                    ptrdiff_t count) {
    static conversion *const inward[ISO_I32 + 1] = {
        [ISO_BOOL] = i32_from_u8,   [ISO_U8] = i32_from_u8,   [ISO_I8] = i32_from_i8,
        [ISO_I16] = i32_from_i16,   [ISO_I64] = i32_from_i64, [ISO_F16] = f32_from_f16,
        [ISO_BF16] = f32_from_bf16, [ISO_F64] = f32_from_f64};
    static conversion *const outward[ISO_I32 + 1] = {
        [ISO_BOOL] = bool_from_i32, [ISO_U8] = byte_from_i32, [ISO_I8] = byte_from_i32,
        [ISO_I64] = i64_from_i32,   [ISO_F16] = f16_from_f32, [ISO_F64] = f64_from_f32};
    if (from_type > ISO_I32 || to_type > ISO_I32 ||
        !(inward[from_type] || from_type == ISO_F32 || from_type == ISO_I32) ||
        !(outward[to_type] || to_type == ISO_F32 || to_type == ISO_I32))
        return false;
    const bool from_float = from_type <= ISO_BF16 && from_type != ISO_I64,
               to_float = to_type <= ISO_BF16 && to_type != ISO_I64;
    const bool rounds_twice =
        from_type == ISO_F64 ? to_type != ISO_F32 : to_type == ISO_F64 && !from_float;
    if (rounds_twice || (from_type == ISO_I64 && !integers_fit_i32(from, count))) return false;
    if (from_type == ISO_U8 && to_type == ISO_BOOL) return bool_from_u8(to, from, count), true;

    conversion *change = from_float == to_float ? NULL : to_float ? f32_from_i32 : i32_from_f32;
    conversion *last = outward[to_type];
    if (from_float && to_type == ISO_BOOL) change = NULL, last = bool_from_f32;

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
            const type x = ((const type *)a)[i], y = ((const type *)b)[i],                         \
                       z = ((const type *)c)[i];                                                   \
            ((type *)to)[i] = (type)((void)y, (void)z, expression);                                \
        }                                                                                          \
        return true;

/* `bits` is an unsigned type, in which arithmetic wraps. */
#define COMMON_FORMULAS(type, bits)                                                                \
    FORMULA(ADD, bits, x + y)                                                                      \
    FORMULA(SUB, bits, x - y)                                                                      \
    FORMULA(MUL, bits, (x) * (y))                                                                  \
    FORMULA(LESS, type, x < y)                                                                     \
    FORMULA(LESS_EQUAL, type, x <= y)                                                              \
    FORMULA(EQUAL, type, x == y)                                                                   \
    FORMULA(NOT_EQUAL, type, x != y)                                                               \
    FORMULA(SELECT, type, x ? y : z)

#define INTEGER_FORMULAS(type, bits)                                                               \
    COMMON_FORMULAS(type, bits)                                                                    \
    FORMULA(MAXIMUM, type, x > y ? x : y)                                                          \
    FORMULA(MINIMUM, type, x < y ? x : y)

#define SIGNED_FORMULAS(type, bits, width)                                                         \
    INTEGER_FORMULAS(type, bits)                                                                   \
    FORMULA(NEG, bits, 0 - x)                                                                      \
    FORMULA(ABS, type, x < 0 ? 0 - (bits)x : (bits)x)                                              \
    FORMULA(SHIFT_LEFT, bits, y < (width) ? x << y : 0)                                            \
    FORMULA(SHIFT_RIGHT, type, x >> ((bits)y < (width) ? y : (width) - 1))

#define OPERANDS void *to, const void *a, const void *b, const void *c, ptrdiff_t count

/* No instruction multiplies bytes, so each of a pair is multiplied in the pair's 16 bits. */
static void multiply_bytes(char *to, const char *a, const char *b, ptrdiff_t count) {
    INDEPENDENT
    for (ptrdiff_t i = 0; i < (count & -TYPED_MULTIPLE) / 2; i++) {
        uint16_t x, y;
        __builtin_memcpy(&x, a + 2 * i, sizeof x);
        __builtin_memcpy(&y, b + 2 * i, sizeof y);
        const uint16_t pair = (uint16_t)(((uint32_t)x * y & 0xFF) | (x & 0xFF00U) * (y >> 8U));
        __builtin_memcpy(to + 2 * i, &pair, sizeof pair);
    }
}

static bool combine_bytes(formula f, OPERANDS) {
    if (f == FORMULA_MUL) return multiply_bytes(to, a, b, count), true;
    switch (f) {
        INTEGER_FORMULAS(uint8_t, uint8_t)
        FORMULA(AND, uint8_t, (x) & (y))
        FORMULA(OR, uint8_t, x | y)
        FORMULA(XOR, uint8_t, x ^ y)
    default: return true;
    }
}

/* A double holds the quotient closely enough to truncate, and no vector divides integers. */
static bool divide_32_bits(formula f, int32_t *to, const int32_t *a, const int32_t *b,
                           ptrdiff_t count) {
    const int32_t wants_rest = -(f != FORMULA_DIV), floors = -(f == FORMULA_MODULO);
    int32_t has_zero = 0;
    EACH(i) {
        const int32_t x = a[i], y = b[i], is_minus_one = -(y == -1);
        has_zero |= !y;
        const uint32_t plain = (uint32_t)(int32_t)((double)x / (y + !y + (is_minus_one & 2)));
        const uint32_t quotient = (plain ^ (uint32_t)is_minus_one) - (uint32_t)is_minus_one;
        const int32_t rest = (int32_t)((uint32_t)x - quotient * (uint32_t)y);
        const int32_t floored = rest + (y & floors & -(rest != 0) & (rest ^ y) >> 31);
        to[i] = (floored & wants_rest) | ((int32_t)quotient & ~wants_rest);
    }
    return !has_zero;
}

/* A negative power truncates to 0, unless the base is 1 or -1. */
static uint64_t power(uint64_t base, uint64_t exponent, bool is_signed) {
    uint64_t result = !is_signed || (int64_t)exponent >= 0 || base == 1 || base == UINT64_MAX;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

/* One element at a time: the formulas that have no instruction on 64-bit lanes, and those that
 * differ for unsigned numbers. */
static bool combine_singly(formula f, bool is_signed, uint64_t *to, const uint64_t *a,
                           const uint64_t *b, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint64_t x = a[i], y = b[i];
        const bool is_x_negative = is_signed && x >> 63, is_y_negative = is_signed && y >> 63;
        switch (f) {
        case FORMULA_ABS: to[i] = x; continue;
        case FORMULA_LESS: to[i] = x < y; continue;
        case FORMULA_LESS_EQUAL: to[i] = x <= y; continue;
        case FORMULA_MAXIMUM: to[i] = x > y ? x : y; continue;
        case FORMULA_MINIMUM: to[i] = x < y ? x : y; continue;
        case FORMULA_SHIFT_RIGHT: to[i] = y < 64 ? x >> y : 0; continue;
        case FORMULA_POW:
            if (is_y_negative && !x) return false;
            to[i] = power(x, y, is_signed);
            continue;
        default:
            if (!y) return false;
        }
        const uint64_t size = (is_x_negative ? 0 - x : x) / (is_y_negative ? 0 - y : y);
        const uint64_t quotient = is_x_negative != is_y_negative ? 0 - size : size,
                       rest = x - quotient * y;
        const bool wraps = f == FORMULA_MODULO && rest && is_x_negative != is_y_negative;
        to[i] = f == FORMULA_DIV ? quotient : wraps ? rest + y : rest;
    }
    return true;
}

static bool combine_in_order(const mapping *m, formula f, iso_dtype type, OPERANDS) {
    if (type == ISO_U8 || f == FORMULA_AND || f == FORMULA_OR || f == FORMULA_XOR)
        return combine_bytes(f, to, a, b, c,
                             count * (type == ISO_U8    ? 1
                                      : type == ISO_I32 ? 4
                                                        : 8));
    if (type == ISO_I32) switch (f) {
            SIGNED_FORMULAS(int32_t, uint32_t, 32)
        default: return divide_32_bits(f, to, a, b, count);
        }
    if (type == ISO_I64) switch (f) {
            SIGNED_FORMULAS(int64_t, uint64_t, 64)
        default: break;
        }
    if (type != ISO_F64) return combine_singly(f, type == ISO_I64, to, a, b, count);
    switch (f) {
        COMMON_FORMULAS(double, double)
        FORMULA(DIV, double, x / y)
    default: KERNEL_TABLE(doubles).evaluate(m, to, a, b, count); return true;
    }
}

static bool combine(const mapping *m, iso_dtype type, void *const *at, ptrdiff_t count) {
    const formula f = m->function;
    const void *a = at[1], *b = at[arity_of(f) > 1 ? 2 : 1], *c = at[arity_of(f)];
    if (f != FORMULA_GREATER && f != FORMULA_GREATER_EQUAL)
        return combine_in_order(m, f, type, at[0], a, b, c, count);
    return combine_in_order(m, f == FORMULA_GREATER ? FORMULA_LESS : FORMULA_LESS_EQUAL, type,
                            at[0], b, a, c, count);
}

const typed_kernels KERNEL_TABLE(typed) = {convert, combine};
