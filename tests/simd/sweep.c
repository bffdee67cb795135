/* Measures the math functions over every float32, in both arithmetics, and prints the table of
 * docs/numerics.md. Arguments name the functions; without any it takes all. Fails past a bound. */
#include <stdio.h>

#include "accuracy.h"
#include "floats.h"

static const probe *fastest(bool fused) {
    const probe *p = next_probe(NULL);
    while (p->set->fused != fused) p = next_probe(p);
    return p;
}

static bool sweep(const bounded_function *f) {
    const kernel_set *sets[2] = {fastest(true)->set, fastest(false)->set};
    worst_error worst[2] = {0};
    for (uint64_t first = 0; first <= UINT32_MAX; first += ACCURACY_BLOCK) {
        float inputs[ACCURACY_BLOCK];
        double expected[ACCURACY_BLOCK];
        for (uint32_t i = 0; i < ACCURACY_BLOCK; i++) inputs[i] = float_of((uint32_t)first + i);
        f->reference(expected, inputs);
        for (int s = 0; s < 2; s++) measure_block(f, sets[s], inputs, expected, &worst[s]);
    }
    printf("| `%s` | %g |", f->name, f->ulps);
    for (int s = 0; s < 2; s++) printf(" %.3f at %.9g |", worst[s].ulps, worst[s].input);
    if (f->absolute > 0)
        printf("\n| below -1 | %g | %.2g | %.2g |", f->absolute, worst[0].absolute,
               worst[1].absolute);
    printf("\n");
    (void)fflush(stdout);
    return within_bounds(f, worst[0]) && within_bounds(f, worst[1]);
}

static bool sample_pow(void) {
    enum { PAIRS = 100000000 };
    double fused = worst_pow_error(fastest(true), PAIRS),
           unfused = worst_pow_error(fastest(false), PAIRS);
    printf("| `pow` | %d | %.3f | %.3f |\n", POW_ULPS, fused, unfused);
    return fused <= POW_ULPS && unfused <= POW_ULPS;
}

static bool check(const char *name) {
    if (strcmp(name, "pow") == 0) return sample_pow();
    for (int i = 0; i < BOUNDED_FUNCTION_COUNT; i++)
        if (strcmp(BOUNDED_FUNCTIONS[i].name, name) == 0) return sweep(&BOUNDED_FUNCTIONS[i]);
    (void)fprintf(stderr, "no function is named %s\n", name);
    return false;
}

int main(int argc, char **argv) {
    bool passed = true;
    printf("| function | bound | fused | unfused |\n|---|---|---|---|\n");
    for (int i = 1; i < argc; i++) passed &= check(argv[i]);
    if (argc == 1) {
        for (int i = 0; i < BOUNDED_FUNCTION_COUNT; i++) passed &= sweep(&BOUNDED_FUNCTIONS[i]);
        passed &= sample_pow();
    }
    return passed ? 0 : 1;
}
