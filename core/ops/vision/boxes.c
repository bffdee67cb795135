/* Non-maximum suppression. The length of its result depends on values, so it cannot be traced. */
#include "ops/copy.h"

#include <isotensor/arithmetic.h>
#include <isotensor/reductions.h>
#include <isotensor/shaping.h>
#include <isotensor/vision.h>
#include <math.h>

#define NAME "non_max_suppression"

/* The record's operands hold, in the scores' place, the indices of the good ones, best first. */
enum { BOXES, SCORES, CLASSES, ORDER = SCORES };

typedef struct suppression {
    float iou, min_score;
    int64_t limit;
    int64_t *kept; /* receives how many of the result's elements are set */
} suppression;

typedef struct box {
    float left, top, right, bottom;
} box;

static float area(box b) { return (b.right - b.left) * (b.bottom - b.top); }

static float overlap(box a, box b) {
    box shared = {a.left > b.left ? a.left : b.left, a.top > b.top ? a.top : b.top,
                  a.right < b.right ? a.right : b.right, a.bottom < b.bottom ? a.bottom : b.bottom};
    float common = shared.right > shared.left && shared.bottom > shared.top ? area(shared) : 0;
    return common / (area(a) + area(b) - common);
}

static bool same_class(const iso_tensor *classes, int64_t a, int64_t b) {
    if (!classes) return true;
    const int64_t *integers = classes->data;
    const float *floats = classes->data;
    return classes->dtype == ISO_I64 ? integers[a] == integers[b] : floats[a] == floats[b];
}

static iso_problem *suppress(const call *c) {
    const suppression *p = c->params;
    const box *boxes = c->in[BOXES]->data;
    const int64_t *order = c->in[ORDER]->data;
    int64_t *kept = c->out.data, count = 0;
    for (ptrdiff_t i = 0; i < c->in[ORDER]->shape.at[0] && count < p->limit; i++) {
        int64_t next = order[i], k = 0;
        while (k < count && !(same_class(c->in[CLASSES], kept[k], next) &&
                              overlap(boxes[kept[k]], boxes[next]) > p->iou))
            k++;
        if (k == count) kept[count++] = next;
    }
    *p->kept = count;
    return NULL;
}

static iso_problem *suppression_rule(call *c) {
    int64_t limit = ((const suppression *)c->params)->limit, count = c->in[ORDER]->shape.at[0];
    c->out.shape = (iso_dims){1, {limit < count ? limit : count}};
    c->out.dtype = ISO_I64;
    c->needs_f32 = OPERAND(BOXES);
    for (int i = 0; i < c->count; i++) c->needs_layout[i] = ROW_MAJOR;
    return NULL;
}

static const operation suppression_op = {NAME, sizeof(suppression), OPERAND(CLASSES),
                                         .rule = suppression_rule, .compute = suppress};

static iso_problem *check_boxes(iso_tensor *const *in, const suppression *p) {
    int last = in[CLASSES] == ISO_NONE ? SCORES : CLASSES;
    for (int i = 0; i <= last; i++) {
        iso_problem *problem = iso_check_values(NAME, in[i]);
        if (problem) return problem;
    }
    iso_dims boxes = in[BOXES]->shape;
    if (boxes.rank != 2 || boxes.at[1] != 4)
        return iso_problem_new(ISO_SHAPE_MISMATCH, NAME ": boxes have shape %s, not [N, 4]",
                               iso_dims_text(boxes).text);
    for (int i = SCORES; i <= last; i++)
        if (in[i]->shape.rank != 1 || in[i]->shape.at[0] != boxes.at[0])
            return iso_problem_new(ISO_SHAPE_MISMATCH,
                                   NAME ": %s of shape %s do not match boxes %s",
                                   i == SCORES ? "scores" : "classes",
                                   iso_dims_text(in[i]->shape).text, iso_dims_text(boxes).text);
    if (p->limit < 0)
        return iso_problem_new(ISO_INVALID_ARGUMENT, NAME ": limit %lld is negative",
                               (long long)p->limit);
    if (isnan(p->iou) || isnan(p->min_score))
        return iso_problem_new(ISO_INVALID_ARGUMENT, NAME ": iou and min_score may not be NaN");
    return NULL;
}

/* A constant's handle outside its trace, which would remember results by their params. */
static iso_tensor *untraced(const iso_tensor *t) {
    iso_tensor plain = *t;
    plain.trace = NULL;
    return iso_new_handle(&plain);
}

iso_tensor *iso_non_max_suppression(iso_tensor *boxes, iso_tensor *scores, iso_tensor *classes,
                                    float iou, float min_score, int64_t limit) {
    int64_t kept = 0;
    suppression p = {iou, min_score, limit, &kept};
    iso_tensors given = ISO_TENSORS(boxes, scores, classes);
    iso_problem *problem = check_boxes(given.at, &p);
    if (problem) return iso_abandon(given, problem);
    /* Detectors give many boxes and few good ones: sort only those. */
    iso_tensor *good = iso_sum(iso_cast(iso_greater_scalar(untraced(scores), min_score), ISO_I64));
    int64_t good_count = 0;
    problem = iso_item_i64(good, &good_count);
    iso_free(good);
    if (problem) return iso_abandon(given, problem);

    iso_tensor *order = iso_arg_top_k(untraced(scores), good_count, 0);
    iso_tensor *labels = classes == ISO_NONE ? classes : untraced(classes);
    iso_tensor *indices =
        iso_operate(&suppression_op, &p, ISO_TENSORS(untraced(boxes), order, labels));
    iso_free_all(given);
    return iso_slice(indices, 0, 0, kept, 1);
}
