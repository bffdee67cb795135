/* Prints the objects that YOLOv5n finds in a photograph: class, score and box in its pixels. */
#include <stdio.h>

#include "../images/read_image.h"
#include "yolov5n.h"

enum { MOST_OBJECTS = 20, FIELDS = 6 };

static const iso_image_options letterbox = {
    .width = 640, .height = 640, .fit = ISO_LETTERBOX, .fill = 114};

static iso_tensor *columns(const iso_tensor *table, int first, int count) {
    return iso_slice(iso_copy(table), 1, first, count, 1);
}

/* From the network's candidates to rows of class, score, x1, y1, x2 and y2, best first. */
static iso_tensor *choose_objects(iso_tensor *candidates) {
    iso_tensor *table = iso_reshape(candidates, ISO_DIMS(-1, 85));
    iso_tensor *half = iso_mul_scalar(columns(table, 2, 2), 0.5f);
    iso_tensor *top_left = iso_sub(columns(table, 0, 2), iso_copy(half));
    iso_tensor *bottom_right = iso_add(columns(table, 0, 2), half);
    iso_tensor *boxes = iso_concat(ISO_TENSORS(top_left, bottom_right), 1);

    iso_tensor *by_class = iso_mul(columns(table, 5, 80), columns(table, 4, 1));
    iso_tensor *classes = iso_argmax(iso_copy(by_class), 1);
    iso_tensor *scores = iso_max_axis(by_class, 1);
    iso_free(table);

    iso_tensor *chosen = iso_non_max_suppression(iso_copy(boxes), iso_copy(scores),
                                                 iso_copy(classes), 0.45f, 0.25f, MOST_OBJECTS);
    classes = iso_reshape(iso_cast(classes, ISO_F32), ISO_DIMS(-1, 1));
    scores = iso_reshape(scores, ISO_DIMS(-1, 1));
    return iso_gather(iso_concat(ISO_TENSORS(classes, scores, boxes), 1), chosen, 0);
}

static void print_object(const float row[FIELDS], iso_placement placed) {
    printf("class %2.0f  score %.2f  box", row[0], row[1]);
    for (int i = 2; i < FIELDS; i += 2)
        printf(" %.1f %.1f", ((double)row[i] - placed.offset_x) / placed.scale_x,
               ((double)row[i + 1] - placed.offset_y) / placed.scale_y);
    putchar('\n');
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: yolov5n WEIGHTS IMAGE\n", stderr);
        return 2;
    }
    const iso_image image = read_image(argv[2]);
    if (!image.pixels) return 1;

    iso_weights *weights = iso_load_weights(argv[1]);
    iso_tensor *input = iso_from_image(image, &letterbox);
    iso_tensor *objects = choose_objects(iso_run(yolov5n, weights, input, NULL));

    float rows[MOST_OBJECTS * FIELDS];
    iso_placement placed;
    iso_problem *problem = iso_to_list(objects, rows, MOST_OBJECTS * FIELDS);
    if (!problem) problem = iso_image_placement(image, &letterbox, &placed);
    for (int i = 0; i < iso_dim(objects, 0) && !problem; i++)
        print_object(rows + i * FIELDS, placed);

    const int status = problem ? 1 : 0;
    if (problem) fprintf(stderr, "%s\n", iso_describe(problem));
    iso_problem_free(problem);
    iso_free(objects);
    iso_weights_free(weights);
    free_image(image);
    return status;
}
