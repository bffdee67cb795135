/* The library's own fused multiply-add has the bits of glibc's or the CPU's. */
#include "support/values.h"
#include "vector/scalar_fma.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static uint32_t counter;

static float any_float(uint32_t kept_bits) {
    const uint32_t bits = scramble(counter += GOLDEN_RATIO) & kept_bits;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void check(float a, float b, float c) {
    const float ours = fma_through_double(a, b, c), right = fmaf(a, b, c);
    if (isnan(right) ? !isnan(ours) : ours != right || !signbit(ours) != !signbit(right))
        fail_msg("%a * %a + %a is %a, not %a", a, b, c, right, ours);
}

static void any_values_round_once(void **state) {
    (void)state;
    for (int i = 0; i < 200000; i++) {
        check(any_float(~0U), any_float(~0U), any_float(~0U));
        /* A product of 13 and 12 bits often lies halfway, and then the smallest term decides. */
        const float a = any_float(0xFFFFF800), b = any_float(0xFFFFF000);
        check(a, b, any_float(~0U));
        check(a, b, -(a * b));
    }
}

/* The sum in a double lies halfway between two floats, and the true sum does not. */
static void sums_just_off_halfway_round_once(void **state) {
    (void)state;
    const float above = 1 + 0x1p-23f, below = 1 - 0x1p-23f;
    for (int steps = 0; steps < 4; steps++)
        for (int sign = -1; sign <= 1; sign += 2) {
            check(sign * above, below * 0x1p-24f, 1 + steps * 0x1p-23f);
            check(sign * above * 0x1p-75f, below * 0x1p-75f, 0x1p-127f + steps * 0x1p-149f);
        }
}

static void special_values_pass(void **state) {
    (void)state;
    const float values[] = {0.0f,     -0.0f,     1,  -1, 0x1p-149f, 0x1.fffffep127f,
                            INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 9 * 9 * 9; i++) check(values[i % 9], values[i / 9 % 9], values[i / 81]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_values_round_once),
                                       cmocka_unit_test(sums_just_off_halfway_round_once),
                                       cmocka_unit_test(special_values_pass)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
