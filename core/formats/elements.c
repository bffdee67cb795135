#include "formats/elements.h"

#include "platform.h"
#include "runtime/integers.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "values are read and written as they lie");

enum { CHUNK_BYTES = 1 << 18 };

iso_problem *iso_check_stored_size(iso_dtype dtype, iso_dims shape, int64_t present) {
    if (shape.rank > ISO_MAX_RANK)
        return iso_problem_new(ISO_LIMIT_EXCEEDED, "rank %d is above the limit of %d", shape.rank,
                               ISO_MAX_RANK);
    int64_t needed = dtype_size(dtype);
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

static void swap_bytes(uint8_t *elements, ptrdiff_t count, ptrdiff_t size) {
    for (; count--; elements += size)
        for (uint8_t *low = elements, *high = elements + size - 1; low < high; low++, high--) {
            uint8_t byte = *low;
            *low = *high;
            *high = byte;
        }
}

static iso_problem *pull_converted(stream *s, stored_type type, const iso_tensor *t) {
    ptrdiff_t size = dtype_size(type.dtype), count = shape_count(&t->shape);
    ptrdiff_t per_chunk = smaller(count, CHUNK_BYTES / size);
    if (count == 0) return NULL;
    void *chunk = malloc((size_t)(per_chunk * size));
    if (!chunk) return iso_out_of_memory("reading");
    iso_problem *problem = NULL;
    for (ptrdiff_t done = 0; done < count; done += per_chunk) {
        ptrdiff_t part = smaller(per_chunk, count - done);
        if ((problem = iso_pull(s, chunk, (size_t)(part * size)))) break;
        if (type.big_endian) swap_bytes(chunk, part, size);
        uint64_t float_mode = iso_host_enter_float_mode();
        iso_convert((element_row){t->dtype, (char *)t->data + done * dtype_size(t->dtype), 1},
                    (element_row){type.dtype, chunk, 1}, part);
        iso_host_leave_float_mode(float_mode);
    }
    free(chunk);
    return problem;
}

iso_tensor *iso_read_tensor(stream *s, stored_type type, iso_dims shape, iso_dtype dtype) {
    iso_problem *problem = iso_check_stored_size(type.dtype, shape, s->remaining);
    if (!problem && s->source) problem = iso_check_range(s->source, s->offset, s->remaining);
    if (problem) return iso_failed(problem);
    iso_tensor *t = iso_new_tensor("reading", shape, dtype);
    if (iso_check(t)) return t;
    problem = type.dtype == dtype && !type.big_endian ? iso_pull(s, t->data, (size_t)s->remaining)
                                                      : pull_converted(s, type, t);
    if (!problem && type.dtype == ISO_U64) problem = iso_check_u64(t->data, shape_count(&shape));
    if (!problem) return t;
    iso_free(t);
    return iso_failed(problem);
}
