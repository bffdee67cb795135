#include "formats/elements.h"

#include "platform.h"
#include "runtime/integers.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "values are read and written as they lie");

enum { BLOCK = 256, CHUNK_BYTES = 1 << 18 };

iso_dtype iso_loaded_dtype(element_type type) {
    bool is_integer = type.kind == STORED_SIGNED || type.kind == STORED_UNSIGNED;
    return is_integer && type.size >= 4 ? ISO_I64 : ISO_F32;
}

static inline void widen_sized(const uint8_t *from, size_t size, size_t count, uint64_t *bits) {
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, from + i * size, size);
        bits[i] = value;
    }
}

/* Gives each element's bits in a word; an integer's or bool's are then those of its int64. */
static void widen(element_type type, const uint8_t *from, size_t count, uint64_t *bits) {
    switch (type.size) { /* a constant size makes each copy one load */
    case 1: widen_sized(from, 1, count, bits); break;
    case 2: widen_sized(from, 2, count, bits); break;
    case 4: widen_sized(from, 4, count, bits); break;
    default: widen_sized(from, 8, count, bits); break;
    }
    int width = 8 * type.size;
    uint64_t sign = (uint64_t)1 << (width - 1);
    if (type.big_endian)
        for (size_t i = 0; i < count; i++) bits[i] = __builtin_bswap64(bits[i]) >> (64 - width);
    if (type.kind == STORED_SIGNED)
        for (size_t i = 0; i < count; i++) bits[i] = (bits[i] ^ sign) - sign;
    if (type.kind == STORED_BOOL)
        for (size_t i = 0; i < count; i++) bits[i] = bits[i] != 0;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint32_t from_float16(uint32_t half) {
    uint32_t sign = (half & 0x8000) << 16, magnitude = half & 0x7FFF;
    uint32_t subnormal = bits_of((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t exponent_gain = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    uint32_t normal = (magnitude << 13) + (exponent_gain << 23);
    uint32_t is_subnormal = 0U - (magnitude < 0x0400); /* a mask: a branch would not vectorise */
    return sign | (subnormal & is_subnormal) | (normal & ~is_subnormal);
}

static uint32_t from_float64(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return bits_of((float)value);
}

static void narrow_to_f32(element_type type, const uint64_t *bits, size_t count, void *to) {
    uint32_t f32[BLOCK];
    if (type.kind == STORED_BFLOAT)
        for (size_t i = 0; i < count; i++) f32[i] = (uint32_t)bits[i] << 16;
    else if (type.kind != STORED_FLOAT)
        for (size_t i = 0; i < count; i++) f32[i] = bits_of((float)(int32_t)bits[i]);
    else if (type.size == 2)
        for (size_t i = 0; i < count; i++) f32[i] = from_float16((uint32_t)bits[i]);
    else if (type.size == 4)
        for (size_t i = 0; i < count; i++) f32[i] = (uint32_t)bits[i];
    else
        for (size_t i = 0; i < count; i++) f32[i] = from_float64(bits[i]);
    memcpy(to, f32, count * sizeof f32[0]);
}

static iso_problem *store_i64(element_type type, const uint64_t *bits, size_t count, void *to) {
    for (size_t i = 0; type.kind == STORED_UNSIGNED && i < count; i++)
        if (bits[i] > INT64_MAX)
            return iso_problem_new(ISO_UNSUPPORTED, "the uint64 value %" PRIu64 " does not fit i64",
                                   bits[i]);
    memcpy(to, bits, count * sizeof bits[0]);
    return NULL;
}

iso_problem *iso_convert_elements(element_type type, const void *from, size_t count,
                                  iso_dtype dtype, void *to) {
    iso_problem *problem = NULL;
    uint64_t float_mode = iso_host_enter_float_mode();
    for (size_t done = 0; done < count && !problem; done += BLOCK) {
        uint64_t bits[BLOCK];
        size_t part = count - done < BLOCK ? count - done : BLOCK;
        widen(type, (const uint8_t *)from + done * (size_t)type.size, part, bits);
        if (dtype == ISO_I64)
            problem = store_i64(type, bits, part, (int64_t *)to + done);
        else
            narrow_to_f32(type, bits, part, (float *)to + done);
    }
    iso_host_leave_float_mode(float_mode);
    return problem;
}

iso_problem *iso_check_stored_size(element_type type, iso_dims shape, int64_t present) {
    if (shape.rank > ISO_MAX_RANK)
        return iso_problem_new(ISO_LIMIT_EXCEEDED, "rank %d is above the limit of %d", shape.rank,
                               ISO_MAX_RANK);
    int64_t needed = type.size;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.at[axis] < 0)
            return iso_problem_new(ISO_BAD_FORMAT, "shape %s has a negative extent",
                                   iso_dims_text(shape).text);
        if (__builtin_mul_overflow(needed, shape.at[axis], &needed))
            return iso_problem_new(ISO_LIMIT_EXCEEDED, "shape %s is too large",
                                   iso_dims_text(shape).text);
    }
    if (needed == present) return NULL;
    return iso_problem_new(
        ISO_BAD_FORMAT, "%s: shape %s needs %" PRId64 " bytes, but there are %" PRId64,
        present < needed ? "truncated" : "too long", iso_dims_text(shape).text, needed, present);
}

static iso_problem *pull_converted(stream *s, element_type type, const iso_tensor *t) {
    ptrdiff_t count = shape_count(&t->shape), step = smaller(count, CHUNK_BYTES / type.size);
    if (count == 0) return NULL;
    void *chunk = malloc((size_t)(step * type.size));
    if (!chunk) return iso_out_of_memory("reading");
    iso_problem *problem = NULL;
    for (ptrdiff_t done = 0; done < count && !problem; done += step) {
        size_t part = (size_t)smaller(step, count - done);
        char *to = (char *)t->data + done * dtype_size(t->dtype);
        problem = iso_pull(s, chunk, part * (size_t)type.size);
        if (!problem) problem = iso_convert_elements(type, chunk, part, t->dtype, to);
    }
    free(chunk);
    return problem;
}

iso_tensor *iso_read_tensor(stream *s, element_type type, iso_dims shape, iso_dtype dtype) {
    iso_problem *problem = iso_check_stored_size(type, shape, s->remaining);
    if (!problem && s->source) problem = iso_check_range(s->source, s->offset, s->remaining);
    if (problem) return iso_failed(problem);
    iso_tensor *t = iso_new_tensor("reading", shape, dtype);
    if (iso_check(t)) return t;
    bool lies_as_loaded = !type.big_endian && type.size == dtype_size(dtype) &&
                          type.kind == (dtype == ISO_F32 ? STORED_FLOAT : STORED_SIGNED);
    problem =
        lies_as_loaded ? iso_pull(s, t->data, (size_t)s->remaining) : pull_converted(s, type, t);
    if (!problem) return t;
    iso_free(t);
    return iso_failed(problem);
}
