/* A container's or a service's CPU quota, as the kernel's cgroup-v2.rst and sched-bwc.rst describe
 * it. web/cpu_quota.ts does the same for Node. */
#include "cgroup.h"

#include "runtime/integers.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PATH = 4096 };

static FILE *open_in(const char *folder, const char *name) {
    char path[MAX_PATH];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < MAX_PATH ? fopen(path, "re") : NULL;
}

/* The number at a position in a file's first line, or 0. */
static long number_in(const char *folder, const char *name, int position) {
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (!file) return 0;
    char *cursor = fgets(line, sizeof line, file);
    (void)fclose(file);
    long number = 0;
    for (int i = 0; cursor && i <= position; i++) number = strtol(cursor, &cursor, 10);
    return number;
}

/* Version 2 writes "max" for no quota, and version 1 writes -1. */
static ptrdiff_t own_quota(const char *group) {
    long quota = number_in(group, "cpu.max", 0), period = number_in(group, "cpu.max", 1);
    if (!quota) {
        quota = number_in(group, "cpu.cfs_quota_us", 0);
        period = number_in(group, "cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? divide_up(quota, period) : INT_MAX;
}

static ptrdiff_t quota_under(const char *root, const char *mount, const char *path) {
    char group[MAX_PATH];
    const int top = snprintf(group, sizeof group, "%s%s", root, mount);
    if (top >= MAX_PATH) return INT_MAX;
    /* A container may see only its own branch, and then the path's first parts are missing. */
    for (;; path += 1 + strcspn(path + 1, "/")) {
        (void)snprintf(group + top, sizeof group - (size_t)top, "%s", path);
        if (!*path || access(group, F_OK) == 0) break;
    }
    /* The quota of each group above holds too. */
    ptrdiff_t cpus = own_quota(group);
    for (char *slash; (slash = strrchr(group + top, '/'));) {
        *slash = '\0';
        cpus = smaller(cpus, own_quota(group));
    }
    return cpus;
}

static bool lists_cpu(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0) return true;
    return false;
}

int iso_cgroup_cpus(const char *root) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return INT_MAX;
    ptrdiff_t cpus = INT_MAX;
    /* A line is "number:controllers:path". That of version 2 names no controllers. */
    for (char line[MAX_PATH]; fgets(line, sizeof line, file);) {
        char *rest = line;
        (void)strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        if (path && !*controllers)
            cpus = smaller(cpus, quota_under(root, "/sys/fs/cgroup", path));
        else if (path && lists_cpu(controllers))
            cpus = smaller(cpus, quota_under(root, "/sys/fs/cgroup/cpu", path));
    }
    (void)fclose(file);
    return (int)cpus;
}
