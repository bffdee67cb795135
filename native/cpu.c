/* What this CPU can run, and its floating-point mode. */
#include "kernel_set.h"
#include "platform.h"
#include "runtime/integers.h"

extern const kernel_set iso_scalar_fused_set, iso_scalar_unfused_set;

#if defined(__x86_64__)
#include <xmmintrin.h>

extern const kernel_set iso_avx512_fused_set, iso_avx512_unfused_set;
extern const kernel_set iso_avx2_fused_set, iso_avx2_unfused_set;

/* Unfused comes first among the scalar sets, because without FMA, fmaf is emulated and slow. */
static const kernel_set *const sets[] = {&iso_avx512_fused_set,   &iso_avx512_unfused_set,
                                         &iso_avx2_fused_set,     &iso_avx2_unfused_set,
                                         &iso_scalar_unfused_set, &iso_scalar_fused_set};

static size_t first_usable_set(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
#ifdef ISO_SIMDE
    return 0;
#else
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? 0 : 2;
#endif
}

/* MXCSR: all exceptions masked, rounding to nearest. Its low bits only record what has happened. */
enum { DEFAULT_MODE = 0x1F80, STATUS_BITS = 0x3F };
static uint64_t read_mode(void) { return _mm_getcsr(); }
static void write_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
void iso_host_pause(void) { _mm_pause(); }

#elif defined(__aarch64__)
extern const kernel_set iso_neon_fused_set, iso_neon_unfused_set;

static const kernel_set *const sets[] = {&iso_neon_fused_set, &iso_neon_unfused_set,
                                         &iso_scalar_fused_set, &iso_scalar_unfused_set};

static size_t first_usable_set(void) { return 0; }

/* FPCR. */
enum { DEFAULT_MODE = 0, STATUS_BITS = 0 };
static uint64_t read_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void write_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
void iso_host_pause(void) { __asm__ volatile("yield"); }

#else
#include <fenv.h>

static const kernel_set *const sets[] = {&iso_scalar_fused_set, &iso_scalar_unfused_set};

static size_t first_usable_set(void) { return 0; }

/* Standard C reaches only the rounding direction. */
enum { DEFAULT_MODE = FE_TONEAREST, STATUS_BITS = 0 };
static uint64_t read_mode(void) { return (uint64_t)fegetround(); }
static void write_mode(uint64_t mode) { fesetround((int)mode); }
void iso_host_pause(void) {}
#endif

const kernel_set *iso_host_kernels(int index) {
    size_t position = first_usable_set() + (size_t)index;
    return position < COUNT_OF(sets) ? sets[position] : NULL;
}

/* Writing the mode stalls the CPU, so the usual case only reads it. */
static bool is_default(uint64_t mode) { return (mode & ~(uint64_t)STATUS_BITS) == DEFAULT_MODE; }

uint64_t iso_host_enter_float_mode(void) {
    uint64_t saved = read_mode();
    if (!is_default(saved)) write_mode(DEFAULT_MODE);
    return saved;
}

void iso_host_leave_float_mode(uint64_t saved) {
    if (!is_default(saved)) write_mode(saved);
}
