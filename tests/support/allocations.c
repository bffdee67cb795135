/* The linker's --wrap sends the library's allocations here. */
#include "support/allocations.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <cmocka.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);
void *__real_iso_host_allocate(size_t size);

static atomic_long asked, live_blocks, first_failing = LONG_MAX, last_failing;
static atomic_size_t largest;

static bool fails(size_t size) {
    if (size > largest) largest = size;
    long number = asked++;
    return number >= first_failing && number <= last_failing;
}

static void *counted(void *memory) {
    live_blocks += memory != NULL;
    return memory;
}

/* A C library that is linked statically sends its own calls here too. */
static volatile bool is_in_the_c_library;

void *__wrap_malloc(size_t size) {
    if (is_in_the_c_library) return __real_malloc(size);
    return fails(size) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    if (fails(count * size)) return NULL;
    is_in_the_c_library = true;
    void *memory = __real_calloc(count, size);
    is_in_the_c_library = false;
    return counted(memory);
}

void *__wrap_realloc(void *memory, size_t size) {
    if (!memory) return __wrap_malloc(size);
    if (fails(size)) return NULL;
    is_in_the_c_library = true;
    memory = __real_realloc(memory, size);
    is_in_the_c_library = false;
    return memory;
}

#ifndef _WIN32
/* Only counted: it serves iso_host_allocate, which fails by itself. */
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    is_in_the_c_library = true;
    int error = __real_posix_memalign(memory, alignment, size);
    is_in_the_c_library = false;
    live_blocks += error == 0;
    return error;
}
#endif

void __wrap_free(void *memory) {
    live_blocks -= memory && !is_in_the_c_library;
    __real_free(memory);
}

void *__wrap_iso_host_allocate(size_t size) {
    return fails(size) ? NULL : __real_iso_host_allocate(size);
}

size_t largest_allocation(void) { return atomic_exchange(&largest, 0); }

/* False if the attempt made too few allocations to reach `first`. */
static bool run_failing(attempt *run, void *context, long first, long last) {
    long blocks = live_blocks;
    iso_memory_use before = iso_memory();
    asked = 0;
    first_failing = first;
    last_failing = last;
    iso_problem *problem = run(context);
    first_failing = LONG_MAX;

    bool reached = asked > first;
    if (problem && (!reached || iso_problem_code(problem) != ISO_OUT_OF_MEMORY))
        fail_msg("failing allocation %ld of %ld gave: %s", first, (long)asked,
                 iso_describe(problem));
    iso_problem_free(problem);
    iso_memory_use after = iso_memory();
    if (live_blocks != blocks || after.tensors != before.tensors || after.bytes != before.bytes)
        fail_msg("failing allocation %ld leaked %ld blocks and %ld tensors", first,
                 live_blocks - blocks, (long)(after.tensors - before.tensors));
    return reached;
}

long fail_each_allocation(attempt *run, void *context) {
    iso_problem_free(run(context)); /* what the library sets up once is no leak */
    long number = 0;
    for (; run_failing(run, context, number, number); number++)
        (void)run_failing(run, context, number, LONG_MAX);
    assert_true(number > 0);
    return number;
}
