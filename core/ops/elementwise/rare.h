/* Functions that are too rare to earn a kernel. */
#ifndef ISO_OPS_ELEMENTWISE_RARE_H
#define ISO_OPS_ELEMENTWISE_RARE_H

#include "ops/operation.h"

typedef enum rare_function {
    RARE_ASIN,
    RARE_ACOS,
    RARE_ATAN,
    RARE_SINH,
    RARE_COSH,
    RARE_ASINH,
    RARE_ACOSH,
    RARE_ATANH
} rare_function;

/* Each f32 is worked out in double precision and rounded once. */
iso_tensor *iso_map_rare(iso_tensor *t, rare_function function);

/* Reads the bytes of each element as another type of the same size. */
iso_tensor *iso_reinterpret(iso_tensor *t, iso_dtype dtype);

#endif
