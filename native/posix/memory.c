/* Memory from the C library and from mmap. The largest blocks ask for huge pages. */
#include "../port.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *iso_port_allocate(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, HOST_ALIGNMENT, bytes) ? NULL : memory;
}

void iso_port_free(void *memory) { free(memory); }

void *iso_port_map(size_t bytes) {
    size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!slack) return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before) munmap(start, before);
    munmap(start + before + bytes, slack - before);
#ifdef MADV_HUGEPAGE
    madvise(start + before, bytes, MADV_HUGEPAGE);
#endif
    return start + before;
}

void iso_port_unmap(void *memory, size_t bytes) { munmap(memory, bytes); }
