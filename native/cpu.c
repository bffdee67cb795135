/* What this CPU can run, and its floating-point mode. */
#include "kernel_set.h"
#include "platform.h"
#include "runtime/integers.h"

#include <string.h>

/* A back end in one arithmetic, without and with the CPU's dot product of bytes. */
typedef const kernel_set *variants[2];
#define DECLARE_SETS(backend)                                                                      \
    extern const kernel_set iso_##backend##_fused_set, iso_##backend##_fused_quads_set,            \
        iso_##backend##_unfused_set, iso_##backend##_unfused_quads_set
// clang-format off
#define WITH_QUADS(name) {&iso_##name##_set, &iso_##name##_quads_set}
#define WITHOUT_QUADS(name) {&iso_##name##_set, &iso_##name##_set}
// clang-format on

extern const kernel_set iso_scalar_fused_set, iso_scalar_unfused_set;

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>

DECLARE_SETS(avx512);
DECLARE_SETS(avx2);

/* Unfused comes first among the scalar sets, because without FMA, fmaf is emulated and slow. */
static const variants sets[] = {WITH_QUADS(avx512_fused),      WITH_QUADS(avx512_unfused),
                                WITH_QUADS(avx2_fused),        WITH_QUADS(avx2_unfused),
                                WITHOUT_QUADS(scalar_unfused), WITHOUT_QUADS(scalar_fused)};

/* A bit per entry of `sets`. */
static unsigned sets_with_quads(void) {
    enum { AVX512_SETS = 0x3, AVX2_SETS = 0xC, AVX_VNNI_BIT = 1 << 4 };
#ifdef ISO_SIMDE
    return AVX512_SETS | AVX2_SETS;
#else
    unsigned eax = 0, ebx, ecx, edx;
    __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    return (__builtin_cpu_supports("avx512vnni") ? AVX512_SETS : 0) |
           (eax & AVX_VNNI_BIT ? AVX2_SETS : 0);
#endif
}

static size_t first_usable_set(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
#ifdef ISO_SIMDE
    return 0;
#else
    return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") ? 0 : 2;
#endif
}

/* MXCSR: all exceptions masked, rounding to nearest. Its low bits only record what has happened. */
enum { DEFAULT_MODE = 0x1F80, STATUS_BITS = 0x3F };
static uint64_t read_mode(void) { return _mm_getcsr(); }
static void write_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
void iso_host_pause(void) { _mm_pause(); }

#elif defined(__aarch64__)
#ifdef __linux__
#include <sys/auxv.h>
#endif

DECLARE_SETS(neon);

static const variants sets[] = {WITH_QUADS(neon_fused), WITH_QUADS(neon_unfused),
                                WITHOUT_QUADS(scalar_fused), WITHOUT_QUADS(scalar_unfused)};

static unsigned sets_with_quads(void) {
#if defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? ~0U : 0;
#elif defined(__ARM_FEATURE_DOTPROD)
    return ~0U;
#else
    return 0;
#endif
}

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

static const variants sets[] = {WITHOUT_QUADS(scalar_fused), WITHOUT_QUADS(scalar_unfused)};

static unsigned sets_with_quads(void) { return 0; }

static size_t first_usable_set(void) { return 0; }

/* Standard C reaches only the rounding direction. */
enum { DEFAULT_MODE = FE_TONEAREST, STATUS_BITS = 0 };
static uint64_t read_mode(void) { return (uint64_t)fegetround(); }
static void write_mode(uint64_t mode) { fesetround((int)mode); }
void iso_host_pause(void) {}
#endif

/* The answer is kept, because asking the CPU is slow in a virtual machine. The variable is for
 * testing the plain sets on a CPU that has better ones. */
static bool uses_quads(size_t position) {
    enum { KNOWN = 1 << COUNT_OF(sets) };
    static atomic_uint answer;
    if (!atomic_load(&answer)) {
        const char *setting = iso_host_setting("ISO_BYTE_DOT");
        atomic_store(&answer, KNOWN | (setting && !strcmp(setting, "off") ? 0 : sets_with_quads()));
    }
    return atomic_load(&answer) >> position & 1;
}

const kernel_set *iso_host_kernels(int index) {
    size_t position = first_usable_set() + (size_t)index;
    return position < COUNT_OF(sets) ? sets[position][uses_quads(position)] : NULL;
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
