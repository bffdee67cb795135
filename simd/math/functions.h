/* The math functions, inline on the vector layer. Within one arithmetic each gives the same bits on
 * every back end, and a lane's result never depends on its neighbours. The bound beside each holds
 * in both arithmetics; docs/numerics.md has the measured errors. */
#ifndef ISO_SIMD_MATH_FUNCTIONS_H
#define ISO_SIMD_MATH_FUNCTIONS_H

#include "erf.h"
#include "exp.h"
#include "log.h"
#include "pow.h"
#include "sine.h"

#endif
