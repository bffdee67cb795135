/* Runs one of the examples' model functions on files. Given a path for the program, it compiles the
 * model and saves it there; otherwise it goes step by step. */
#include <stdio.h>
#include <string.h>

#include "digits/digits.h"
#include "resnet18/resnet18.h"
#include "yolov5n/yolov5n.h"

static iso_model model_named(const char *name) {
    if (strcmp(name, "digits") == 0) return digits;
    if (strcmp(name, "resnet18") == 0) return resnet18;
    return strcmp(name, "yolov5n") == 0 ? yolov5n : NULL;
}

int main(int argc, char **argv) {
    const iso_model model = argc == 5 || argc == 6 ? model_named(argv[1]) : NULL;
    if (!model) {
        fputs("usage: run_network NETWORK WEIGHTS INPUT.npy OUTPUT.npy [PROGRAM.onnx]\n", stderr);
        return 2;
    }
    iso_weights *weights = iso_load_weights(argv[2]);
    iso_tensor *x = iso_load_npy(argv[3]);
    iso_problem *problem = NULL;
    if (argc == 6) {
        iso_program *program = iso_compile(model, weights, iso_copy(x), NULL, NULL);
        problem = iso_save_program(argv[5], program);
        x = iso_program_run(program, x);
        iso_program_free(program);
    } else {
        x = iso_run(model, weights, x, NULL);
    }
    if (!problem) problem = iso_save_npy(argv[4], x);

    const int status = problem ? 1 : 0;
    if (problem)
        fprintf(stderr, "%s\n", iso_describe(problem));
    else
        printf("%s %d\n", iso_arithmetic(), iso_threads());
    iso_problem_free(problem);
    iso_free(x);
    iso_weights_free(weights);
    return status;
}
