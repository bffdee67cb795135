#ifndef ISO_NATIVE_LINUX_CGROUP_H
#define ISO_NATIVE_LINUX_CGROUP_H

/* The process's share of CPU time, in CPUs and rounded up, or INT_MAX if it has no quota. /proc and
 * /sys are looked for in `root`, which is "" except in tests. */
int iso_cgroup_cpus(const char *root);

#endif
