#include "ops/series.h"

#include <math.h>

static const double HALF_PI = 1.5707963267948966, LN_2 = 0.6931471805599453;

circle_point iso_point_of_turn(int64_t part, int64_t whole) {
    /* Taking off the nearest quarter in integers leaves an angle of at most pi / 4. */
    const int64_t quarters = (4 * part + whole / 2) / whole;
    const double angle = HALF_PI * (double)(4 * part - quarters * whole) / (double)whole;
    circle_point p = {1, 1};
    for (int n = 18; n; n -= 2) {
        p.cosine = 1 - angle * angle * (1.0 / (n * (n - 1))) * p.cosine;
        p.sine = 1 - angle * angle * (1.0 / (n * (n + 1))) * p.sine;
    }
    p.sine *= angle;
    for (int i = 0; i < quarters; i++) p = (circle_point){0 - p.sine, p.cosine};
    return p;
}

double iso_series_log(double x) {
    int exponent;
    frexp(x * 0.7071067811865476, &exponent);
    x = ldexp(x, -exponent);
    /* Now x is near 1, and its logarithm is 2 atanh(z). */
    const double z = (x - 1) / (x + 1);
    double sum = 0;
    for (int n = 21; n > 0; n -= 2) sum = sum * (z * z) + 2.0 / n;
    return exponent * LN_2 + z * sum;
}

double iso_series_exp(double x) {
    const double exponent = x * (1 / LN_2) + 0x1.8p52 - 0x1.8p52, rest = x - exponent * LN_2;
    double sum = 1;
    for (int n = 14; n; n--) sum = 1 + rest * (1.0 / n) * sum;
    const union {
        uint64_t bits;
        double value;
    } power = {(uint64_t)(int64_t)(exponent + 1023) << 52};
    return sum * power.value;
}
