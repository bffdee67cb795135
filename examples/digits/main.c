/* Classifies the ten samples in a folder like this one, and can save their scores. */
#include <stdio.h>
#include <time.h>

#include "digits.h"

enum { SAMPLES = 10 };

static iso_tensor *load_samples(const char *folder) {
    iso_tensor *samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        char path[FILENAME_MAX];
        snprintf(path, sizeof path, "%s/samples/%d.npy", folder, i);
        samples[i] = iso_load_npy(path);
    }
    return iso_concat((iso_tensors){samples, SAMPLES}, 0);
}

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: digits FOLDER [SCORES.npy]\n", stderr);
        return 2;
    }
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/weights", argv[1]);
    iso_weights *weights = iso_load_weights(path);
    iso_tensor *images = load_samples(argv[1]);

    const double start = milliseconds();
    iso_tensor *scores = iso_run(digits, weights, images, NULL);
    const double elapsed = milliseconds() - start;

    /* One check, at the end: a problem with any file or step has travelled here on the result. */
    iso_tensor *best = iso_argmax(iso_copy(scores), 1);
    int64_t predictions[SAMPLES];
    iso_problem *problem = iso_to_list_i64(best, predictions, SAMPLES);
    if (!problem && argc == 3) problem = iso_save_npy(argv[2], scores);

    if (problem) {
        fprintf(stderr, "%s\n", iso_describe(problem));
    } else {
        printf("C     predicts");
        for (int i = 0; i < SAMPLES; i++) printf(" %d", (int)predictions[i]);
        printf("  (%s, %s, threads: %d, %.1f ms)\n", iso_backend(), iso_arithmetic(), iso_threads(),
               elapsed);
    }
    const int status = problem ? 1 : 0;
    iso_problem_free(problem);
    iso_free(best);
    iso_free(scores);
    iso_weights_free(weights);
    return status;
}
