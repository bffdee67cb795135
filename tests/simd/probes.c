/* The build lists its sets in PROBED_SETS, as X(iso_avx2_fused) X(iso_avx2_unfused)... */
#include "platform.h"
#include "probe.h"

#define X(set) extern const probe set##_probe;
PROBED_SETS
#undef X

/* Sets that differ only in their integer kernels share a probe. */
static bool is_probe_of(const probe *p, const kernel_set *set) {
    return set && p->set->math == set->math;
}

const probe *next_probe(const probe *previous) {
#define X(set) &set##_probe,
    static const probe *const probes[] = {PROBED_SETS NULL};
#undef X
    int index = 0;
    while (previous && !is_probe_of(previous, iso_host_kernels(index++))) continue;
    const probe *const *found = probes;
    while (*found && !is_probe_of(*found, iso_host_kernels(index))) found++;
    return *found;
}
