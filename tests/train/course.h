/* A small network with a layer of most kinds, and its batches. course.js is the same. */
#ifndef ISO_TESTS_TRAIN_COURSE_H
#define ISO_TESTS_TRAIN_COURSE_H

#include <isotensor.h>

static const iso_trainer_options COURSE_OPTIONS = {
    .optimizer = ISO_ADAMW, .learning_rate = 0.01, .clip_norm = 1, .seed = 7};

static inline iso_weights *course_weights(void) {
    iso_weights *w = iso_new_weights();
    iso_put(w, "conv", iso_random_normal(ISO_DIMS(18, 3, 3, 3), 0, 0.25F, 1));
    iso_put(w, "mean", iso_zeros(ISO_DIMS(18)));
    iso_put(w, "variance", iso_ones(ISO_DIMS(18)));
    iso_put(w, "gain", iso_ones(ISO_DIMS(18)));
    iso_put(w, "strided", iso_random_uniform(ISO_DIMS(12, 18, 3, 3), -0.125F, 0.125F, 2));
    iso_put(w, "tags", iso_random_normal(ISO_DIMS(5, 12), 0, 1, 3));
    iso_put(w, "head", iso_random_normal(ISO_DIMS(5, 12), 0, 0.25F, 4));
    iso_put(w, "bias", iso_zeros(ISO_DIMS(5)));
    return w;
}

static inline iso_weights *course_batch(int64_t step) {
    iso_weights *batch = iso_new_weights();
    iso_put(batch, "x", iso_random_normal(ISO_DIMS(4, 3, 12, 12), 0, 1, (uint64_t)step));
    iso_put(batch, "y", iso_random_integers(ISO_DIMS(4), 0, 5, (uint64_t)step));
    return batch;
}

/* `x` has three readers, whose gradients must be added in one order under every compiler. */
static inline iso_tensor *course_loss(iso_weights *w, iso_weights *batch, void *user) {
    (void)user;
    iso_tensor *x =
        iso_conv2d(iso_take(batch, "x"), iso_take(w, "conv"), ISO_NO_BIAS, 1, 1, ISO_IDENTITY);
    x = iso_batch_norm_training(x, iso_take(w, "mean"), iso_take(w, "variance"),
                                iso_take(w, "gain"), ISO_NONE, 1e-5F, 0.1F);
    x = iso_conv2d(iso_max_pool2d(iso_relu(x), 2), iso_take(w, "strided"), ISO_NO_BIAS, 2, 1,
                   ISO_GELU);
    x = iso_swap_axes(iso_reshape(x, ISO_DIMS(-1, 12, 9)), 1, 2);
    iso_tensor *tags = iso_gather(iso_take(w, "tags"), iso_get(batch, "y"), 0);
    x = iso_dropout(iso_add(x, iso_reshape(tags, ISO_DIMS(-1, 1, 12))), 0.25F);
    iso_tensor *scores =
        iso_matmul(iso_tanh(iso_copy(x)), iso_swap_axes(iso_silu(iso_copy(x)), 1, 2));
    x = iso_layer_norm(iso_matmul(iso_softmax(scores, 2), x), ISO_NONE, ISO_NONE, 1e-5F);
    x = iso_linear(iso_mean_axis(x, 1), iso_take(w, "head"), iso_take(w, "bias"));
    return iso_cross_entropy(x, iso_take(batch, "y"),
                             &(iso_cross_entropy_options){.label_smoothing = 0.125F});
}

static inline iso_problem *train_until(iso_trainer *trainer, int64_t steps) {
    iso_problem *problem = NULL;
    while (!problem && iso_trainer_steps(trainer) < steps) {
        iso_weights *batch = course_batch(iso_trainer_steps(trainer));
        problem = iso_trainer_step(trainer, batch, NULL, NULL);
        iso_weights_free(batch);
    }
    return problem;
}

#endif
