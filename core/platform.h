/* All that the core asks of its host. native/ provides it on POSIX, web/ on Emscripten. */
#ifndef ISO_PLATFORM_H
#define ISO_PLATFORM_H

#include <isotensor/base.h>
#include <stdatomic.h>

struct kernel_set;

/* The back ends that this CPU can run, fastest first, fused before unfused. NULL past the end. */
const struct kernel_set *iso_host_kernels(int index);
/* The value of an ISO_ environment variable, or NULL. */
const char *iso_host_setting(const char *name);
/* A steady clock. */
double iso_host_milliseconds(void);

/* Sets IEEE 754's default rounding and subnormals on this thread, and returns what to restore. */
uint64_t iso_host_enter_float_mode(void);
void iso_host_leave_float_mode(uint64_t saved);

/* Memory for values, aligned to HOST_ALIGNMENT, or NULL. Small objects use malloc. */
enum { HOST_ALIGNMENT = 64 };
void *iso_host_allocate(size_t bytes);
void iso_host_release(void *memory, size_t bytes);

/* The CPUs that the process may really use. */
int iso_host_cpu_count(void);
/* Has a new thread call iso_pool_work(seat), now or later. False if there can be no such thread. */
bool iso_host_start_worker(int seat);
/* Sleeps while *word == value; it may also return early. */
void iso_host_wait(atomic_uint *word, unsigned value);
void iso_host_wake_all(atomic_uint *word);
/* One turn of a busy wait. */
void iso_host_pause(void);
/* Lets another thread have this CPU, where the host can. */
void iso_host_yield(void);

#endif
