/* ResNet-18 (He, Zhang, Ren and Sun, 2015), with the weights' names of torchvision and timm. */
#include "resnet18.h"

#include <stdio.h>

/* A convolution and its batch norm, whose weights' names start with `block`. */
static iso_tensor *conv(iso_weights *w, iso_tensor *x, const char *block, const char *name,
                        const char *norm, int stride) {
    iso_tensor *kernel = iso_takef(w, "%s%s.weight", block, name);
    const int padding = (int)iso_dim(kernel, -1) / 2;
    x = iso_conv2d(x, kernel, ISO_NO_BIAS, stride, padding, ISO_IDENTITY);
    return iso_batch_norm(x, iso_takef(w, "%s%s.running_mean", block, norm),
                          iso_takef(w, "%s%s.running_var", block, norm),
                          iso_takef(w, "%s%s.weight", block, norm),
                          iso_takef(w, "%s%s.bias", block, norm), 1e-5f);
}

static iso_tensor *residual(iso_weights *w, iso_tensor *x, int layer, int index, int stride) {
    char block[32];
    snprintf(block, sizeof block, "layer%d.%d.", layer, index);

    /* x has two uses, so one gets a copy: a second handle, not a second set of values. */
    iso_tensor *shortcut = iso_copy(x);
    if (stride > 1) shortcut = conv(w, shortcut, block, "downsample.0", "downsample.1", stride);

    x = iso_relu(conv(w, x, block, "conv1", "bn1", stride));
    x = conv(w, x, block, "conv2", "bn2", 1);
    return iso_relu(iso_add(x, shortcut));
}

iso_tensor *resnet18(iso_weights *w, iso_tensor *x, void *user) {
    (void)user;
    x = iso_relu(conv(w, x, "", "conv1", "bn1", 2));
    x = iso_max_pool2d_with(x, 3, 2, 1);
    for (int layer = 1; layer <= 4; layer++) {
        x = residual(w, x, layer, 0, layer == 1 ? 1 : 2);
        x = residual(w, x, layer, 1, 1);
    }
    x = iso_mean_axis(iso_mean_axis(x, 3), 2);
    return iso_linear(x, iso_take(w, "fc.weight"), iso_take(w, "fc.bias"));
}
