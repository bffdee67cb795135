/* Combining blocks of floats element by element, whatever their strides. */
#ifndef ISO_SIMD_KERNELS_ELEMENT_H
#define ISO_SIMD_KERNELS_ELEMENT_H

#include <stddef.h>

struct mapping;

/* Element (r, c) is data[r * row + c * column]. */
typedef struct grid {
    float *data;
    ptrdiff_t row, column;
} grid;

/* Of operands a, b and c. */
typedef enum formula {
    FORMULA_ADD,
    FORMULA_SUB,
    FORMULA_MUL,
    FORMULA_DIV,
    FORMULA_MAXIMUM,
    FORMULA_MINIMUM,
    FORMULA_POW,
    FORMULA_LESS,
    FORMULA_LESS_EQUAL,
    FORMULA_GREATER,
    FORMULA_GREATER_EQUAL,
    FORMULA_EQUAL,
    FORMULA_NOT_EQUAL,
    FORMULA_EXP_OF_DIFFERENCE, /* exp(a - b) */
    /* These five are for integers, in typed.h. A shift by the type's width or more gives 0. */
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_XOR,
    FORMULA_SHIFT_LEFT,
    FORMULA_SHIFT_RIGHT,
    /* Only these read c. */
    FORMULA_SELECT, /* a ? b : c */
    FORMULA_MADD    /* a * b + c */
} formula;

/* at[0] is the result and the rest are the operands. Each is the result itself or apart from it. */
typedef struct element_kernels {
    void (*combine)(formula f, const grid *at, ptrdiff_t rows, ptrdiff_t columns);
    void (*map)(const struct mapping *m, const grid *at, ptrdiff_t rows, ptrdiff_t columns);
    void (*copy)(const grid *at, ptrdiff_t rows, ptrdiff_t columns);
    /* to[i] = a[i] * a_weight + b[i] * b_weight, with three roundings in either arithmetic. */
    void (*blend)(float *to, const float *a, float a_weight, const float *b, float b_weight,
                  ptrdiff_t count);
} element_kernels;

#endif
