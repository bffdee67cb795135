/* A model is a function from a store of weights and an input to a result. Each call uses up the
 * tensors that it is given and passes a failure on, so nothing is freed or checked on the way. */
#include "digits.h"

iso_tensor *digit_logits(iso_weights *w, iso_tensor *x) {
    x = iso_conv2d(x, iso_take(w, "conv1.weight"), iso_take(w, "conv1.bias"), 1, 1, ISO_RELU);
    x = iso_max_pool2d(x, 2);
    x = iso_conv2d(x, iso_take(w, "conv2.weight"), iso_take(w, "conv2.bias"), 1, 1, ISO_RELU);
    x = iso_max_pool2d(x, 2);
    x = iso_reshape(x, ISO_DIMS(-1, 32 * 7 * 7));
    return iso_linear(x, iso_take(w, "fc.weight"), iso_take(w, "fc.bias"));
}

iso_tensor *digits(iso_weights *w, iso_tensor *x, void *user) {
    (void)user;
    return iso_softmax(digit_logits(w, x), 1);
}
