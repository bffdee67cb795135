/* Running a model step by step. */
#include "tensor/tensor.h"

#include <isotensor/weights.h>

iso_tensor *iso_run_keeping(iso_model model, iso_weights *w, iso_tensor *input, void *user) {
    if (model) return model(w, input, user);
    iso_free(input);
    return iso_failed(iso_problem_new(ISO_INVALID_ARGUMENT, "run: the model is NULL"));
}

iso_tensor *iso_run(iso_model model, const iso_weights *w, iso_tensor *input, void *user) {
    iso_weights *copy = w ? iso_copy_weights(w) : iso_new_weights();
    iso_tensor *result = iso_run_keeping(model, copy, input, user);
    iso_weights_free(copy);
    return result;
}
