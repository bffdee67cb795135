#include "tensor/dtype.h"

#include "tensor/problem.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef union float_bits {
    uint32_t bits;
    float value;
} float_bits;

static float from_bfloat16(uint32_t bits) { return (float_bits){bits << 16}.value; }

static float from_float16(uint32_t half) {
    uint32_t sign = (half & 0x8000) << 16, magnitude = half & 0x7FFF;
    uint32_t subnormal = (float_bits){.value = (float)(int32_t)magnitude * 0x1p-24F}.bits;
    uint32_t exponent_gain = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    uint32_t normal = (magnitude << 13) + (exponent_gain << 23);
    /* Choosing with a mask lets the compiler vectorise, which a branch would not. */
    uint32_t is_subnormal = 0U - (magnitude < 0x0400);
    return (float_bits){sign | (subnormal & is_subnormal) | (normal & ~is_subnormal)}.value;
}

/* The bits of the nearest 16-bit float that has so many bits of fraction, with ties to even. */
static uint16_t to_16_bits(scalar x, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1, infinity = (2 * bias + 1) << fraction_bits;
    int sign = x.integer < 0 ? 0x8000 : 0;
    int exponent = (int)((uint64_t)x.integer >> 52 & 0x7FF) - 1023;
    if (exponent > bias) return sign | infinity | isnan(x.real) * (1 << (fraction_bits - 1));
    if (exponent < 1 - bias) exponent = 1 - bias;
    /* This power of two has the same last place as the result, so adding it does the rounding. */
    scalar power = {.integer = (int64_t)(exponent + 1023 + 52 - fraction_bits) << 52};
    scalar sum = {.real = fabs(x.real) + power.real};
    return sign | (((exponent + bias - 1) << fraction_bits) + (int)(sum.integer - power.integer));
}

/* Defines widen_NAME and narrow_NAME from one expression each, of the element or scalar `x`. */
#define ROW_FUNCTIONS(name, stored, member, widened, narrowed)                                     \
    static void widen_##name(scalar *to, const void *from, ptrdiff_t count) {                      \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            stored x;                                                                              \
            memcpy(&x, (const char *)from + i * sizeof x, sizeof x);                               \
            to[i].member = (widened);                                                              \
        }                                                                                          \
    }                                                                                              \
    static void narrow_##name(void *to, const scalar *from, ptrdiff_t count) {                     \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            scalar x = from[i];                                                                    \
            stored element = (stored)(narrowed);                                                   \
            memcpy((char *)to + i * sizeof element, &element, sizeof element);                     \
        }                                                                                          \
    }

ROW_FUNCTIONS(f32, float, real, x, x.real)
ROW_FUNCTIONS(f16, uint16_t, real, from_float16(x), to_16_bits(x, 10))
ROW_FUNCTIONS(bf16, uint16_t, real, from_bfloat16(x), to_16_bits(x, 7))
ROW_FUNCTIONS(flag, uint8_t, integer, x != 0, x.integer != 0)
ROW_FUNCTIONS(i8, int8_t, integer, (int64_t)x, x.integer)
ROW_FUNCTIONS(u8, uint8_t, integer, x, x.integer)
ROW_FUNCTIONS(i16, int16_t, integer, x, x.integer)
ROW_FUNCTIONS(u16, uint16_t, integer, x, x.integer)
ROW_FUNCTIONS(i32, int32_t, integer, x, x.integer)
ROW_FUNCTIONS(u32, uint32_t, integer, x, x.integer)
ROW_FUNCTIONS(i4, int8_t, integer, (int64_t)x, ((x.integer & 15) ^ 8) - 8)
ROW_FUNCTIONS(u4, uint8_t, integer, x, x.integer & 15)
/* An element of 8 bytes has the bits of its scalar. */
ROW_FUNCTIONS(whole, int64_t, integer, x, x.integer)

#define ROWS(name) widen_##name, narrow_##name

// clang-format off
const element_type iso_element_types[ROW_COUNT] = {
    /*                              kind           size loaded  ONNX NumPy safetensors */
    {ISO_F32,  "f32",  "float32",  FLOAT_KIND,    4, ISO_F32,  1, "f4", "F32",  ROWS(f32)},
    {ISO_I64,  "i64",  "int64",    SIGNED_KIND,   8, ISO_I64,  7, "i8", "I64",  ROWS(whole)},
    {ISO_F64,  "f64",  "float64",  FLOAT_KIND,    8, ISO_F32, 11, "f8", "F64",  ROWS(whole)},
    {ISO_F16,  "f16",  "float16",  FLOAT_KIND,    2, ISO_F32, 10, "f2", "F16",  ROWS(f16)},
    {ISO_BF16, "bf16", "bfloat16", FLOAT_KIND,    2, ISO_F32, 16, "",   "BF16", ROWS(bf16)},
    {ISO_BOOL, "bool", "bool",     BOOL_KIND,     1, ISO_F32,  9, "b1", "BOOL", ROWS(flag)},
    {ISO_I8,   "i8",   "int8",     SIGNED_KIND,   1, ISO_F32,  3, "i1", "I8",   ROWS(i8)},
    {ISO_U8,   "u8",   "uint8",    UNSIGNED_KIND, 1, ISO_F32,  2, "u1", "U8",   ROWS(u8)},
    {ISO_I16,  "i16",  "int16",    SIGNED_KIND,   2, ISO_F32,  5, "i2", "I16",  ROWS(i16)},
    {ISO_U16,  "u16",  "uint16",   UNSIGNED_KIND, 2, ISO_F32,  4, "u2", "U16",  ROWS(u16)},
    {ISO_I32,  "i32",  "int32",    SIGNED_KIND,   4, ISO_I64,  6, "i4", "I32",  ROWS(i32)},
    {ISO_U32,  "u32",  "uint32",   UNSIGNED_KIND, 4, ISO_I64, 12, "u4", "U32",  ROWS(u32)},
    {ISO_U64,  "u64",  "uint64",   UNSIGNED_KIND, 8, ISO_I64, 13, "u8", "U64",  ROWS(whole)},
    {INT4_TYPE,  "i4", "int4",     SIGNED_KIND,   1, ISO_F32, 22, "",   "",     ROWS(i4)},
    {UINT4_TYPE, "u4", "uint4",    UNSIGNED_KIND, 1, ISO_F32, 21, "",   "",     ROWS(u4)},
};
// clang-format on

bool iso_is_wider(iso_dtype wide, iso_dtype narrow) {
    const element_type *w = type_of(wide), *n = type_of(narrow);
    if (w->size <= n->size) return false;
    if (w->kind == FLOAT_KIND) return true;
    return n->kind != FLOAT_KIND && (w->kind == SIGNED_KIND || n->kind != SIGNED_KIND);
}

/* An integer of more than 53 bits would round twice on its way to a narrow float. Keeping one bit
 * in place of its lowest twelve makes the first rounding exact, and leaves the second as it was. */
static int64_t with_sticky_bit(int64_t x) {
    bool is_exact = x > -(INT64_C(1) << 53) && x < INT64_C(1) << 53;
    return is_exact || !(x & 0xFFF) ? x : (x & ~INT64_C(0xFFF)) | 0x800;
}

/* Moves scalars to the member that `to` reads, from the other one. */
static void change_kind(scalar *x, ptrdiff_t count, const element_type *to) {
    if (to->kind == BOOL_KIND)
        for (ptrdiff_t i = 0; i < count; i++) x[i].integer = x[i].real != 0;
    else if (to->kind != FLOAT_KIND)
        for (ptrdiff_t i = 0; i < count; i++) x[i].integer = truncated(x[i].real);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            x[i].real = (double)(to->size == 8 ? x[i].integer : with_sticky_bit(x[i].integer));
}

/* A constant size makes each copy one load and one store. */
#define MOVE_EACH(size)                                                                            \
    for (ptrdiff_t i = 0; i < count; i++)                                                          \
    memcpy(target + i * to.stride * (size), source + i * from.stride * (size), size)

static void move(element_row to, element_row from, ptrdiff_t count) {
    enum { LONG_ROW = 32 };
    ptrdiff_t size = dtype_size(to.dtype), bytes = count * size;
    char *target = to.data;
    const char *source = from.data;
    if (to.stride == 1 && from.stride == 1) {
        memmove(target, source, (size_t)bytes);
    } else if (to.stride == 1 && from.stride == 0 && count >= LONG_ROW) {
        memmove(target, source, (size_t)size);
        for (ptrdiff_t done = size; done < bytes; done *= 2)
            memcpy(target + done, target, (size_t)(done < bytes - done ? done : bytes - done));
    } else {
        switch (size) {
        case 1: MOVE_EACH(1); break;
        case 2: MOVE_EACH(2); break;
        case 4: MOVE_EACH(4); break;
        default: MOVE_EACH(8); break;
        }
    }
}

void iso_convert(element_row to, element_row from, ptrdiff_t count) {
    enum { BLOCK = 256 };
    if (to.dtype == from.dtype) {
        move(to, from, count);
        return;
    }
    scalar scalars[BLOCK], adjacent[BLOCK];
    if (from.stride == 0 && count > 1) {
        iso_convert((element_row){to.dtype, scalars, 1}, from, 1);
        move(to, (element_row){to.dtype, scalars, 0}, count);
        return;
    }
    for (ptrdiff_t done = 0; done < count; done += BLOCK) {
        ptrdiff_t part = count - done < BLOCK ? count - done : BLOCK;
        element_row source = rest_of(from, done), target = rest_of(to, done);
        if (from.stride != 1) move((element_row){from.dtype, adjacent, 1}, source, part);
        type_of(from.dtype)->widen(scalars, from.stride != 1 ? adjacent : source.data, part);
        if (is_float_type(to.dtype) != is_float_type(from.dtype))
            change_kind(scalars, part, type_of(to.dtype));
        type_of(to.dtype)->narrow(to.stride != 1 ? adjacent : target.data, scalars, part);
        if (to.stride != 1) move(target, (element_row){to.dtype, adjacent, 1}, part);
    }
}

iso_problem *iso_check_u64(const void *values, ptrdiff_t count) {
    for (const uint64_t *x = values; count--; x++)
        if (*x > INT64_MAX)
            return iso_problem_new(ISO_UNSUPPORTED, "the uint64 value %" PRIu64 " does not fit i64",
                                   *x);
    return NULL;
}
