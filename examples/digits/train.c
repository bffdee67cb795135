/* Trains the classifier from random weights, on the digits in a folder like this one, and can save
 * the weights. train.js does the same, and ends with the same bits. */
#include <stdio.h>

#include "digits.h"

enum { HELD_OUT = 1000, EPOCHS = 6, BATCH = 50, SIDE = 28, MOST_SHIFT = 2 };

static iso_weights *random_weights(void) {
    iso_weights *w = iso_new_weights();
    iso_put(w, "conv1.weight", iso_random_normal(ISO_DIMS(16, 1, 3, 3), 0, 0.4F, 1));
    iso_put(w, "conv1.bias", iso_zeros(ISO_DIMS(16)));
    iso_put(w, "conv2.weight", iso_random_normal(ISO_DIMS(32, 16, 3, 3), 0, 0.1F, 2));
    iso_put(w, "conv2.bias", iso_zeros(ISO_DIMS(32)));
    iso_put(w, "fc.weight", iso_random_normal(ISO_DIMS(10, 32 * 7 * 7), 0, 0.02F, 3));
    iso_put(w, "fc.bias", iso_zeros(ISO_DIMS(10)));
    return w;
}

static iso_tensor *loss(iso_weights *w, iso_weights *batch, void *user) {
    (void)user;
    return iso_cross_entropy(digit_logits(w, iso_take(batch, "x")), iso_take(batch, "y"), NULL);
}

static iso_tensor *images_at(const iso_weights *data, const iso_tensor *places) {
    return iso_div_scalar(iso_gather(iso_get(data, "images"), iso_copy(places), 0), 255);
}

/* Each batch is moved by a few pixels, so that the network does not learn where the ink lies. */
static iso_tensor *shifted(iso_tensor *x, int64_t step) {
    const iso_dims margin = ISO_DIMS(0, 0, MOST_SHIFT, MOST_SHIFT);
    const int64_t shifts = 2 * MOST_SHIFT + 1;
    x = iso_slice(iso_pad(x, margin, margin, 0), 2, step % shifts, SIDE, 1);
    return iso_slice(x, 3, step / shifts % shifts, SIDE, 1);
}

static iso_problem *train_epoch(iso_trainer *trainer, const iso_weights *data, int64_t count,
                                int epoch, float *mean_loss) {
    iso_tensor *order = iso_random_permutation(count, (uint64_t)epoch);
    const int64_t batches = count / BATCH;
    iso_problem *problem = NULL;
    for (int64_t i = 0; !problem && i < batches; i++) {
        const int64_t step = iso_trainer_steps(trainer);
        iso_tensor *places = iso_slice(iso_copy(order), 0, i * BATCH, BATCH, 1);
        iso_weights *batch = iso_new_weights();
        iso_put(batch, "x", shifted(images_at(data, places), step));
        iso_put(batch, "y", iso_gather(iso_get(data, "labels"), places, 0));
        const iso_step_options falling = {
            .learning_rate = 0.01 * (1 - (double)step / (double)(EPOCHS * batches))};
        float value;
        problem = iso_trainer_step(trainer, batch, &falling, &value);
        *mean_loss += value / (float)batches;
        iso_weights_free(batch);
    }
    iso_free(order);
    return problem;
}

/* On the images from `first` on, which no step has seen. */
static iso_problem *measure(const iso_weights *w, const iso_weights *data, int64_t first,
                            float *accuracy) {
    iso_tensor *places = iso_cast(iso_arange((float)first, HELD_OUT), ISO_I64);
    iso_tensor *guesses = iso_argmax(iso_run(digits, w, images_at(data, places), NULL), 1);
    iso_tensor *share =
        iso_mean(iso_equal(guesses, iso_gather(iso_get(data, "labels"), places, 0)));
    iso_problem *problem = iso_item(share, accuracy);
    iso_free(share);
    return problem;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: train_digits FOLDER [WEIGHTS]\n", stderr);
        return 2;
    }
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/mnist.npz", argv[1]);
    iso_weights *data = iso_load_weights(path), *w = random_weights();
    iso_tensor *labels = iso_expect(iso_get(data, "labels"));
    const int64_t count = iso_count(labels) - HELD_OUT;
    iso_trainer *trainer =
        iso_create_trainer(loss, w, NULL, &(iso_trainer_options){.optimizer = ISO_ADAMW});

    iso_problem *problem = NULL;
    for (int epoch = 1; !problem && epoch <= EPOCHS; epoch++) {
        float mean_loss = 0, accuracy = 0;
        problem = train_epoch(trainer, data, count, epoch, &mean_loss);
        iso_weights_free(w);
        w = iso_trainer_weights(trainer);
        if (!problem) problem = measure(w, data, count, &accuracy);
        if (!problem)
            printf("epoch %d of %d: loss %.3f, held-out accuracy %.1f%%\n", epoch, EPOCHS,
                   mean_loss, 100 * accuracy);
    }
    if (!problem && argc == 3) problem = iso_save_weights(argv[2], w);

    if (problem) fprintf(stderr, "%s\n", iso_describe(problem));
    const int status = problem ? 1 : 0;
    iso_problem_free(problem);
    iso_trainer_free(trainer);
    iso_free(labels);
    iso_weights_free(w);
    iso_weights_free(data);
    return status;
}
