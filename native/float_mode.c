/* The CPU's floating-point mode, and its instruction for a busy wait. */
#include "platform.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

/* MXCSR: all exceptions masked, rounding to nearest. Its low bits only record what has happened. */
enum { DEFAULT_MODE = 0x1F80, STATUS_BITS = 0x3F };

#ifdef __MINGW32__
/* MinGW's rint runs on the x87 unit, whose own rounding direction is kept above MXCSR here. */
enum { X87_ROUNDING = 0xC00 };
static uint16_t x87_control(void) {
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return control;
}
static uint64_t read_mode(void) {
    return (uint64_t)(x87_control() & X87_ROUNDING) << 32 | _mm_getcsr();
}
static void write_mode(uint64_t mode) {
    const uint16_t control = (uint16_t)((x87_control() & ~X87_ROUNDING) | mode >> 32);
    __asm__ volatile("fldcw %0" : : "m"(control));
    _mm_setcsr((unsigned)mode);
}
#else
static uint64_t read_mode(void) { return _mm_getcsr(); }
static void write_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#endif
void iso_host_pause(void) { _mm_pause(); }

#elif defined(__aarch64__)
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

/* Standard C reaches only the rounding direction. */
enum { DEFAULT_MODE = FE_TONEAREST, STATUS_BITS = 0 };
static uint64_t read_mode(void) { return (uint64_t)fegetround(); }
static void write_mode(uint64_t mode) { fesetround((int)mode); }
void iso_host_pause(void) {}
#endif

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
