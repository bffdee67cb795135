/* The build lists its sets in PROBED_SETS, as X(iso_avx2_fused) X(iso_avx2_unfused)... */
#include "platform.h"
#include "probe.h"

#define X(set) extern const probe set##_probe;
PROBED_SETS
#undef X

const probe *next_probe(const probe *previous) {
#define X(set) &set##_probe,
    static const probe *const probes[] = {PROBED_SETS NULL};
#undef X
    int index = 0;
    while (previous && iso_host_kernels(index++) != previous->set) continue;
    const probe *const *found = probes;
    while (*found && (*found)->set != iso_host_kernels(index)) found++;
    return *found;
}
