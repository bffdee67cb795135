/* The process's environment, clock and share of the CPUs. */
#include "platform.h"
#include "runtime/integers.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

const char *iso_host_setting(const char *name) { return getenv(name); }

double iso_host_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The number at a position in a file's first line, or 0. */
static long number_in(const char *path, int position) {
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    char *cursor = fgets(line, sizeof line, file);
    (void)fclose(file);
    long number = 0;
    for (int i = 0; cursor && i <= position; i++) number = strtol(cursor, &cursor, 10);
    return number;
}

/* A container's quota, from cgroup v2 or v1, in CPUs; 0 for none. */
static long quota_cpus(void) {
    long quota = number_in("/sys/fs/cgroup/cpu.max", 0);
    long period = number_in("/sys/fs/cgroup/cpu.max", 1);
    if (!quota) {
        quota = number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? divide_up(quota, period) : 0;
}

static long permitted_cpus(void) {
#ifdef __linux__
    cpu_set_t set;
    if (!sched_getaffinity(0, sizeof set, &set)) return CPU_COUNT(&set);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

int iso_host_cpu_count(void) {
    static atomic_int known;
    int count = atomic_load_explicit(&known, memory_order_relaxed);
    if (count) return count;
    long quota = quota_cpus(), permitted = larger(permitted_cpus(), 1);
    count = (int)(quota ? smaller(quota, permitted) : permitted);
    atomic_store_explicit(&known, count, memory_order_relaxed);
    return count;
}
