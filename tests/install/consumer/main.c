/* Valid C and C++. It uses the header's macros, and calls that need threads and zlib. */
#include <isotensor.h>
#include <stdio.h>

int main(void) {
    iso_weights *saved = iso_new_weights();
    iso_put(saved, "kernel", iso_full(ISO_DIMS(1, 1, 2, 2), 0.5f));
    iso_problem_free(iso_save_weights("weights.npz", saved));
    iso_weights_free(saved);

    iso_weights *w = iso_load_weights("weights.npz");
    iso_tensor *x = iso_concat(ISO_TENSORS(iso_arange(1, 2), iso_arange(3, 2)), 0);
    x = iso_reshape(x, ISO_DIMS(1, 2, 2));
    x = iso_expect(iso_conv2d(x, iso_take(w, "kernel"), ISO_NO_BIAS, 1, 0, ISO_LEAKY_RELU(0.1f)));
    printf("%g\n", iso_item_or(x, -1));
    iso_free(x);
    iso_weights_free(w);
    return 0;
}
