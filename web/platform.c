/* platform.h on WebAssembly. The clock, the CPU count and the files are imports: see loader.ts. */
#include "platform.h"

#include "kernel_set.h"
#include "ops/product/byte_dot.h"

#include <limits.h>
#include <stdlib.h>
#include <wasm_simd128.h>

extern const kernel_set iso_wasm_fused_set, iso_wasm_unfused_set;
extern const integer_product_kernels iso_wasm_fused_integer_product;
/* Integer products are the same in both arithmetics, so both sets point at this table. */
integer_product_kernels iso_probed_integer_product;

/* Relaxed SIMD lets an engine round once or twice. Here that gives 2^-24 or 0. */
static bool multiply_add_is_fused(void) {
    volatile float a = 1 + 0x1p-12F, c = -(1 + 0x1p-11F);
    v128_t sum =
        wasm_f32x4_relaxed_madd(wasm_f32x4_splat(a), wasm_f32x4_splat(a), wasm_f32x4_splat(c));
    return wasm_f32x4_extract_lane(sum, 0) == 0x1p-24F;
}

const kernel_set *iso_host_kernels(int index) {
    static const kernel_set *const sets[] = {&iso_wasm_fused_set, &iso_wasm_unfused_set};
    static int first = -1;
    if (first < 0) {
        iso_probed_integer_product =
            iso_probe_byte_dot(iso_wasm_fused_integer_product.multiply, iso_wasm_fused_set.lanes);
        first = multiply_add_is_fused() ? 0 : 1;
    }
    return first + index < 2 ? sets[first + index] : NULL;
}

const char *iso_host_setting(const char *name) {
    (void)name;
    return NULL;
}

/* WebAssembly has no mode but IEEE 754's default. */
uint64_t iso_host_enter_float_mode(void) { return 0; }
void iso_host_leave_float_mode(uint64_t saved) { (void)saved; }

/* Large tensors start on a page: those that are read side by side then enter new pages together,
 * and wait for them once. The block's own address is kept just before the aligned one. memalign
 * would not do: it cannot reuse a freed block for another of the same size, so packing a model's
 * weights one by one would need room for them twice. */
void *iso_host_allocate(size_t bytes) {
    enum { PAGE = 4096, SMALLEST_ON_A_PAGE = 64 * PAGE };
    size_t alignment = bytes < SMALLEST_ON_A_PAGE ? HOST_ALIGNMENT : PAGE;
    char *block = bytes <= SIZE_MAX - alignment ? malloc(bytes + alignment) : NULL;
    if (!block) return NULL;
    void **aligned = (void **)(block + alignment - (uintptr_t)block % alignment);
    aligned[-1] = block;
    return aligned;
}

void iso_host_release(void *memory, size_t bytes) {
    (void)bytes;
    if (memory) free(((void **)memory)[-1]);
}

/* A module's memory never goes back to the system. */
bool iso_host_reuses(size_t bytes) { return (void)bytes, true; }
void iso_host_trim(void) {}

/* A browser starts workers only between tasks, so the loader has started them all beforehand. */
bool iso_host_start_worker(int number) { return number < iso_host_cpu_count(); }

void iso_host_wait(atomic_uint *word, unsigned value) {
    __builtin_wasm_memory_atomic_wait32((int *)word, (int)value, -1);
}

void iso_host_wake_all(atomic_uint *word) {
    __builtin_wasm_memory_atomic_notify((int *)word, UINT_MAX);
}

/* Only one thread calls a module. */
static void *thread_value;

void *iso_host_thread_value(void) { return thread_value; }
void iso_host_set_thread_value(void *value) { thread_value = value; }

void iso_host_pause(void) {}
void iso_host_yield(void) {}
