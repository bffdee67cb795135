/* A plug-in that holds the library, and has just used its threads when it returns. */
#include <isotensor.h>

#ifdef _WIN32
__declspec(dllexport)
#else
ISO_API
#endif
float compute(void) {
    iso_problem_free(iso_configure(&(iso_settings){.threads = 2}));
    iso_tensor *sum = iso_sum(iso_neg(iso_ones(ISO_DIMS(1000, 1000))));
    const float value = iso_item_or(sum, 0);
    iso_free(sum);
    return value;
}
