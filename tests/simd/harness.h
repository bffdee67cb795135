/* cmocka, and an assertion that says which set of kernels went wrong. */
#ifndef ISO_TESTS_SIMD_HARNESS_H
#define ISO_TESTS_SIMD_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "floats.h"
#include "probe.h"

#define FOR_EACH_PROBE for (const probe *p = next_probe(NULL); p; p = next_probe(p))

static inline const char *arithmetic_of(const probe *p) {
    return p->set->fused ? "fused" : "unfused";
}

static inline void assert_same(const probe *p, const char *what, float input, float actual,
                               float expected) {
    if (same_float(actual, expected)) return;
    fail_msg("%s %s: %s of %a is %a, not %a", p->set->backend, arithmetic_of(p), what, input,
             actual, expected);
}

#endif
