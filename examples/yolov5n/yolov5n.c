/* The YOLOv5n v7.0 architecture, with the weights' names of its published checkpoint. Layer 4's
 * part ".cv1" has the weights "model.4.cv1.conv.weight", "model.4.cv1.bn.bias" and so on. */
#include "yolov5n.h"

#include <stdio.h>

enum { ANCHORS = 3, COLUMNS = 85 };

/* Convolution, batch norm and SiLU. */
static iso_tensor *conv(iso_weights *w, iso_tensor *x, int layer, const char *part, int stride) {
    iso_tensor *kernel = iso_takef(w, "model.%d%s.conv.weight", layer, part);
    const int padding = ((int)iso_dim(kernel, -1) - 1) / 2;
    x = iso_conv2d(x, kernel, ISO_NO_BIAS, stride, padding, ISO_IDENTITY);
    x = iso_batch_norm(x, iso_takef(w, "model.%d%s.bn.running_mean", layer, part),
                       iso_takef(w, "model.%d%s.bn.running_var", layer, part),
                       iso_takef(w, "model.%d%s.bn.weight", layer, part),
                       iso_takef(w, "model.%d%s.bn.bias", layer, part), 1e-3f);
    return iso_silu(x);
}

static iso_tensor *bottleneck(iso_weights *w, iso_tensor *x, int layer, int index) {
    for (int step = 1; step <= 2; step++) {
        char part[32];
        snprintf(part, sizeof part, ".m.%d.cv%d", index, step);
        x = conv(w, x, layer, part, 1);
    }
    return x;
}

/* Half of the channels go through `depth` bottlenecks, and half go round them. */
static iso_tensor *cross_stage(iso_weights *w, iso_tensor *x, int layer, int depth, bool residual) {
    iso_tensor *through = conv(w, iso_copy(x), layer, ".cv1", 1);
    for (int i = 0; i < depth; i++) {
        iso_tensor *shortcut = residual ? iso_copy(through) : NULL;
        through = bottleneck(w, through, layer, i);
        if (residual) through = iso_add(shortcut, through);
    }
    iso_tensor *around = conv(w, x, layer, ".cv2", 1);
    return conv(w, iso_concat(ISO_TENSORS(through, around), 1), layer, ".cv3", 1);
}

/* The features beside their maxima over ever wider windows. */
static iso_tensor *pyramid_pool(iso_weights *w, iso_tensor *x, int layer) {
    iso_tensor *levels[4] = {conv(w, x, layer, ".cv1", 1)};
    for (int i = 1; i < 4; i++) levels[i] = iso_max_pool2d_with(iso_copy(levels[i - 1]), 5, 1, 2);
    return conv(w, iso_concat((iso_tensors){levels, 4}, 1), layer, ".cv2", 1);
}

/* Mixes x with a tensor that was kept earlier under `name`. */
static iso_tensor *merge(iso_weights *w, iso_tensor *x, const char *name, int layer) {
    return cross_stage(w, iso_concat(ISO_TENSORS(x, iso_take(w, name)), 1), layer, 1, false);
}

/* [rows, columns, 2]: the x and y, in cells, from which each cell's boxes are measured. */
static iso_tensor *grid(int64_t rows, int64_t columns) {
    const iso_dims plane = ISO_DIMS(rows, columns, 1);
    iso_tensor *x = iso_reshape(iso_arange(-0.5f, columns), ISO_DIMS(columns, 1));
    iso_tensor *y = iso_reshape(iso_arange(-0.5f, rows), ISO_DIMS(rows, 1, 1));
    return iso_concat(ISO_TENSORS(iso_broadcast_to(x, plane), iso_broadcast_to(y, plane)), 2);
}

/* One scale's features to its candidates, with boxes in pixels. */
static iso_tensor *detect(iso_weights *w, iso_tensor *x, int scale) {
    static const float anchor_sizes[][ANCHORS * 2] = {
        {10, 13, 16, 30, 33, 23}, {30, 61, 62, 45, 59, 119}, {116, 90, 156, 198, 373, 326}};
    const float pixels_per_cell = (float)(8 << scale);
    const int64_t batch = iso_dim(x, 0), rows = iso_dim(x, 2), columns = iso_dim(x, 3);

    x = iso_conv2d(x, iso_takef(w, "model.24.m.%d.weight", scale),
                   iso_takef(w, "model.24.m.%d.bias", scale), 1, 0, ISO_SIGMOID);
    x = iso_reshape(x, ISO_DIMS(batch, ANCHORS, COLUMNS, rows, columns));
    x = iso_transpose(x, ISO_DIMS(0, 1, 3, 4, 2));

    iso_tensor *centre = iso_mul_scalar(iso_slice(iso_copy(x), 4, 0, 2, 1), 2);
    centre = iso_mul_scalar(iso_add(centre, grid(rows, columns)), pixels_per_cell);

    iso_tensor *size = iso_mul_scalar(iso_slice(iso_copy(x), 4, 2, 2, 1), 2);
    size = iso_mul(iso_mul(size, size),
                   iso_from_list(ISO_DIMS(ANCHORS, 1, 1, 2), anchor_sizes[scale], ANCHORS * 2));

    iso_tensor *scores = iso_slice(x, 4, 4, COLUMNS - 4, 1);
    x = iso_concat(ISO_TENSORS(centre, size, scores), 4);
    return iso_reshape(x, ISO_DIMS(batch, -1, COLUMNS));
}

iso_tensor *yolov5n(iso_weights *w, iso_tensor *x, void *user) {
    (void)user;
    /* The backbone halves the image five times. iso_keep stores what the neck needs later. */
    x = conv(w, x, 0, "", 2);
    x = cross_stage(w, conv(w, x, 1, "", 2), 2, 1, true);
    x = iso_keep(w, "backbone/8", cross_stage(w, conv(w, x, 3, "", 2), 4, 2, true));
    x = iso_keep(w, "backbone/16", cross_stage(w, conv(w, x, 5, "", 2), 6, 3, true));
    x = pyramid_pool(w, cross_stage(w, conv(w, x, 7, "", 2), 8, 1, true), 9);

    /* The neck goes back up to the finest scale... */
    x = iso_keep(w, "neck/32", conv(w, x, 10, "", 1));
    x = merge(w, iso_upsample_nearest(x, 2), "backbone/16", 13);
    x = iso_keep(w, "neck/16", conv(w, x, 14, "", 1));
    x = merge(w, iso_upsample_nearest(x, 2), "backbone/8", 17);

    /* ...and down again, finding small, medium and large objects on the way. */
    iso_tensor *small = detect(w, iso_copy(x), 0);
    x = merge(w, conv(w, x, 18, "", 2), "neck/16", 20);
    iso_tensor *medium = detect(w, iso_copy(x), 1);
    x = merge(w, conv(w, x, 21, "", 2), "neck/32", 23);
    iso_tensor *large = detect(w, x, 2);
    return iso_concat(ISO_TENSORS(small, medium, large), 1);
}
