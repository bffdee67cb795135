/* Functions in double precision, for tables and draws that may not vary with a platform's libm.
 * They use only the four exactly rounded operations, and so are the same in both arithmetics. */
#ifndef ISO_OPS_SERIES_H
#define ISO_OPS_SERIES_H

#include <stdint.h>

typedef struct circle_point {
    double cosine, sine;
} circle_point;

/* The point that lies part / whole of a turn round the unit circle, exact at the quarters.
 * 0 <= part < whole < 2^60. */
circle_point iso_point_of_turn(int64_t part, int64_t whole);
/* For a finite x above zero. */
double iso_series_log(double x);
/* For x from -100 to 100. */
double iso_series_exp(double x);

#endif
