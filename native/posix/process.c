/* The process's environment and clock. */
#include "platform.h"

#include <stdlib.h>
#include <time.h>

const char *iso_host_setting(const char *name) { return getenv(name); }

double iso_host_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
