#include "loaded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_weights(data, size, ISO_SAFETENSORS);
    return 0;
}
