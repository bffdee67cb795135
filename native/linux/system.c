/* What Linux tells about the CPUs. */
#include "../port.h"
#include "cgroup.h"
#include "runtime/integers.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

static long permitted_cpus(void) {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&set);
}

int iso_port_cpu_count(void) { return (int)smaller(permitted_cpus(), iso_cgroup_cpus("")); }

bool iso_port_has_byte_dot(void) {
#ifdef HWCAP_ASIMDDP
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

bool iso_port_enables_avx512_on_use(void) { return false; }
