/* NonMaxSuppression: the library's, for each image and class. */
#include "onnx/lower/lowering.h"

#include "ops/copy.h"
#include "runtime/list.h"

#include <math.h>
#include <stdlib.h>

/* [batch, boxes, 4] as the low corner, then the high. Which axis is x does not matter. */
static iso_tensor *ordered_corners(lowering *l) {
    iso_tensor *a = iso_slice(operand(l, 0), 2, 0, 2, 1), *b = iso_slice(operand(l, 0), 2, 2, 2, 1);
    if (has_flag(l, CENTER_POINT_BOX)) {
        iso_tensor *half = iso_mul_scalar(b, 0.5F);
        b = iso_add(iso_copy(a), iso_copy(half));
        a = iso_sub(a, half);
    }
    iso_tensor *low = iso_minimum(iso_copy(a), iso_copy(b));
    return iso_concat(ISO_TENSORS(low, iso_maximum(a, b)), 2);
}

static iso_tensor *pick(iso_tensor *t, int axis, int64_t index) {
    return iso_slice(t, axis, index, 1, 1);
}

/* Rows of image, class and box. */
typedef struct selection {
    int64_t (*rows)[3];
    size_t count, capacity;
} selection;

static void append(lowering *l, selection *all, int64_t image, int64_t category, iso_tensor *kept) {
    const size_t count = (size_t)iso_count(kept);
    iso_node_check(l, iso_problem_copy(iso_check(kept)));
    if (count &&
        !iso_reserve((void *)&all->rows, &all->capacity, all->count + count, sizeof *all->rows))
        iso_node_check(l, iso_out_of_memory("the boxes"));
    for (size_t i = 0; i < count && !l->problem; i++) {
        int64_t *row = all->rows[all->count++];
        row[0] = image;
        row[1] = category;
        iso_node_check(l, iso_read_flat_i64(kept, (int64_t)i, &row[2]));
    }
    iso_free(kept);
}

static iso_tensor *suppress(lowering *l) {
    const iso_dims boxes = operand_shape(l, 0), scores = operand_shape(l, 1);
    if (boxes.rank != 3 || scores.rank != 3 || boxes.at[2] != 4 || boxes.at[0] != scores.at[0] ||
        boxes.at[1] != scores.at[2])
        return iso_node_refuse(l, ISO_SHAPE_MISMATCH, "boxes %s do not suit scores %s",
                               iso_dims_text(boxes).text, iso_dims_text(scores).text);
    const int64_t count = boxes.at[1], limit = clamp_integer(iso_node_integer(l, 2, 0), 0, count);
    const float iou = iso_node_real(l, 3, 0), min_score = iso_node_real(l, 4, -INFINITY);
    for (int i = 0; i < 2; i++)
        iso_node_check(l, iso_check_values("the boxes", iso_node_peek(l, i)));
    if (l->problem) return NULL;

    /* Laying the scores out counts them against the memory limit, which bounds the loop and rows.
     */
    iso_tensor *corners = ordered_corners(l), *laid_out = iso_row_major(operand(l, 1));
    selection all = {0};
    for (int64_t i = 0; limit && i < scores.at[0] * scores.at[1] && !l->problem; i++) {
        const int64_t image = i / scores.at[1], category = i % scores.at[1];
        iso_tensor *own_boxes = iso_reshape(pick(iso_copy(corners), 0, image), ISO_DIMS(count, 4));
        iso_tensor *own_scores = pick(pick(iso_copy(laid_out), 0, image), 1, category);
        append(l, &all, image, category,
               iso_non_max_suppression(own_boxes, iso_reshape(own_scores, ISO_DIMS(count)),
                                       ISO_NONE, iou, min_score, limit));
    }
    iso_tensor *result =
        iso_from_list_i64(ISO_DIMS((int64_t)all.count, 3), (int64_t *)all.rows, 3 * all.count);
    free((void *)all.rows);
    iso_free(laid_out);
    iso_free(corners);
    return result;
}

const onnx_operator iso_onnx_suppression[] = {
    {"NonMaxSuppression", "FFirr>I", suppress, .attributes = {CENTER_POINT_BOX}},
    {0},
};
