/* Prints the five ImageNet labels that best fit a photograph. download.py gets the other files. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../images/read_image.h"
#include "resnet18.h"

enum { CLASSES = 1000, SHOWN = 5, LABEL_SIZE = 256 };

static const iso_image_options imagenet = {
    .width = 224,
    .height = 224,
    .fit = ISO_CROP,
    .mean = {0.485f, 0.456f, 0.406f},
    .std = {0.229f, 0.224f, 0.225f},
};

static char labels[CLASSES][LABEL_SIZE];

static bool read_labels(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        fprintf(stderr, "%s: %s\n", path, strerror(errno));
        return false;
    }
    int count = 0;
    while (count < CLASSES && fscanf(file, " %255[^\r\n]", labels[count]) == 1) count++;
    fclose(file);
    if (count < CLASSES) fprintf(stderr, "%s: has %d labels, not %d\n", path, count, CLASSES);
    return count == CLASSES;
}

/* Uses up the scores, as the library's functions do. */
static iso_problem *print_best(iso_tensor *scores) {
    iso_tensor *order = iso_arg_top_k(iso_copy(scores), SHOWN, 1);
    int64_t best[SHOWN];
    float probabilities[CLASSES];
    iso_problem *problem = iso_to_list(scores, probabilities, CLASSES);
    if (!problem) problem = iso_to_list_i64(order, best, SHOWN);
    for (int i = 0; i < SHOWN && !problem; i++)
        printf("%5.1f%%  %s\n", 100 * probabilities[best[i]], labels[best[i]]);
    iso_free(order);
    iso_free(scores);
    return problem;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: resnet18 WEIGHTS LABELS.txt IMAGE\n", stderr);
        return 2;
    }
    if (!read_labels(argv[2])) return 1;
    const iso_image image = read_image(argv[3]);
    if (!image.pixels) return 1;

    iso_weights *weights = iso_load_weights(argv[1]);
    iso_tensor *logits = iso_run(resnet18, weights, iso_from_image(image, &imagenet), NULL);
    iso_problem *problem = print_best(iso_softmax(logits, 1));

    const int status = problem ? 1 : 0;
    if (problem) fprintf(stderr, "%s\n", iso_describe(problem));
    iso_problem_free(problem);
    iso_weights_free(weights);
    free_image(image);
    return status;
}
