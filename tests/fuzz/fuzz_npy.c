#include "loaded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    iso_tensor *t = iso_decode_npy(data, size);
    if (!iso_check(t)) {
        iso_bytes first, second;
        require(!iso_encode_npy(t, &first));
        iso_tensor *again = iso_decode_npy(first.data, first.size);
        require(!iso_encode_npy(again, &second));
        require_same(first, second);
        iso_free(again);
    }
    iso_free(t);
    return 0;
}
