/* Memory from the C library and from VirtualAlloc. */
#include "../port.h"

#include <malloc.h>
#include <windows.h>

void *iso_port_allocate(size_t bytes) { return _aligned_malloc(bytes, HOST_ALIGNMENT); }
void iso_port_free(void *memory) { _aligned_free(memory); }

void *iso_port_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void iso_port_unmap(void *memory, size_t bytes) {
    (void)bytes;
    VirtualFree(memory, 0, MEM_RELEASE);
}
