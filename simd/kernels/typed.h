/* Converting and combining adjacent elements of other types than float32. */
#ifndef ISO_SIMD_KERNELS_TYPED_H
#define ISO_SIMD_KERNELS_TYPED_H

#include "kernels/element.h"

#include <stdbool.h>

/* Every count is a multiple of TYPED_MULTIPLE, and at most TYPED_BLOCK. */
enum { TYPED_MULTIPLE = 16, TYPED_BLOCK = 1024 };
enum { TYPED_COLUMNS = 32 };

typedef enum stored_as {
    AS_OTHER,
    AS_BOOL,
    AS_U8,
    AS_I8,
    AS_I32,
    AS_I64,
    AS_F32,
    AS_F16,
    AS_BF16,
    AS_F64
} stored_as;

typedef struct typed_kernels {
    /* Casts by way of 32 bits. Gives false, having written nothing, if the types or the values do
     * not allow that. */
    bool (*convert)(void *to, stored_as to_type, const void *from, stored_as from_type,
                    ptrdiff_t count);
    /* For u8, i32, i64 and f64. Integers wrap, and a comparison gives 0 or 1 of the same type.
     * None takes a power, integers do not divide, and bytes do not shift. `to` is an operand or
     * apart from it. */
    void (*combine)(formula f, stored_as type, void *to, const void *a, const void *b,
                    ptrdiff_t count);
    /* For i64 and f64: TYPED_COLUMNS adjacent columns of a row's product with a matrix. */
    void (*multiply_row)(stored_as type, void *to, const void *row, ptrdiff_t spacing,
                         const void *matrix, ptrdiff_t row_stride, ptrdiff_t depth);
    /* Replaces tangents, or sines, by their angles or what those lack of a right
     * angle. It works in f64, and rounds once. */
    void (*angles)(float *values, ptrdiff_t count, bool are_sines, bool gives_complement);
} typed_kernels;

#endif
