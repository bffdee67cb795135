/* Functions of each element: activations, exp, log and their kin. */
#ifndef ISO_SIMD_KERNELS_MATH_H
#define ISO_SIMD_KERNELS_MATH_H

#include <stddef.h>

typedef enum map_function {
    /* These are in the order of iso_activation_kind. */
    MAP_IDENTITY,
    MAP_RELU,
    MAP_RELU6,
    MAP_LEAKY_RELU,
    MAP_SIGMOID,
    MAP_SILU,
    MAP_TANH,
    MAP_HARD_SIGMOID,
    MAP_HARD_SWISH,
    MAP_GELU,
    MAP_GELU_TANH,

    MAP_CLAMP,
    MAP_EXP,
    MAP_LOG,
    MAP_SQRT,
    MAP_NEG,
    MAP_ABS,
    MAP_ERF,
    MAP_SIN,
    MAP_COS,
    MAP_FLOOR,
    MAP_CEIL,
    MAP_ROUND, /* halves go to even */
    MAP_SOFTPLUS,
    MAP_EXPM1
} map_function;

typedef struct mapping {
    map_function function;
    float a, b; /* MAP_LEAKY_RELU: a is the slope. MAP_CLAMP: the low and the high end. */
} mapping;

typedef struct math_kernels {
    /* to[r * to_row + c] = m(from[r * from_row + c]). The two blocks are the same or disjoint. */
    void (*map)(const mapping *m, float *to, ptrdiff_t to_row, const float *from,
                ptrdiff_t from_row, ptrdiff_t rows, ptrdiff_t columns);
} math_kernels;

#endif
