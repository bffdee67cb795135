/* A program as MSVC would see it. It is built without a C library, which only MSVC brings, so its
 * exit status tells the result. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(_MSC_VER) || defined(__GNUC__)
#error "this is not compiled in MSVC's dialect"
#endif
#pragma GCC poison __attribute__ __typeof__ __extension__ /* which clang would still take */

#include <isotensor.h>

__declspec(dllimport) void ExitProcess(unsigned status);
int _fltused; /* MSVC's library defines this for programs that use floats */

/* Structs of 72, 16 and 8 bytes go in, one comes back, and a call has variable arguments. */
void start(void) {
    iso_weights *w = iso_new_weights();
    iso_put(w, "kernel7", iso_full(ISO_DIMS(1, 1, 2, 2), -5));
    iso_tensor *x = iso_concat(ISO_TENSORS(iso_arange(1, 2), iso_arange(3, 2)), 0);
    x = iso_conv2d(iso_reshape(x, ISO_DIMS(1, 2, 2)), iso_takef(w, "kernel%d", 7), ISO_NO_BIAS, 1,
                   0, ISO_LEAKY_RELU(0.5f));
    ExitProcess((unsigned)-iso_item_or(x, -1));
}
