/* Einsum, as matrix products from left to right; and Det. */
#include "onnx/lower/lowering.h"
#include "ops/product/determinant.h"
#include "ops/product/wide_matmul.h"

#include <string.h>

/* A label names an axis. Those of an ellipsis come first and then the letters, which is the order
 * of a result that the equation leaves out. */
enum {
    FIRST_CAPITAL = ISO_MAX_RANK,
    FIRST_SMALL = FIRST_CAPITAL + 26,
    LABEL_COUNT = FIRST_SMALL + 26
};
typedef uint64_t label_set;

typedef struct labels {
    int count;
    uint8_t at[LABEL_COUNT];
} labels;

/* Its tensor has an axis per label, and none of extent 1. Such an axis then broadcasts by itself.
 */
typedef struct term {
    iso_tensor *tensor;
    labels labels;
} term;

typedef struct equation {
    lowering *lowering;
    const char *unread;
    int ellipsis_rank;
    int64_t extents[LABEL_COUNT];
    int uses[LABEL_COUNT]; /* in the result and in the terms that are not yet read */
} equation;

static label_set bit(int label) { return (label_set)1 << label; }

static label_set set_of(const labels *list) {
    label_set set = 0;
    for (int i = 0; i < list->count; i++) set |= bit(list->at[i]);
    return set;
}

static void append_among(labels *to, const labels *from, label_set wanted) {
    for (int i = 0; i < from->count; i++)
        if (wanted & bit(from->at[i])) to->at[to->count++] = from->at[i];
}

static void refuse_equation(equation *e) {
    iso_node_refuse(e->lowering, ISO_SHAPE_MISMATCH, "the equation \"%s\" does not suit its inputs",
                    text_attribute(e->lowering, EQUATION));
}

/* Reads past the next term's separator. An ellipsis takes the axes that the letters leave of
 * `rank`; in the result, whose rank is -1 here, it takes all that the inputs gave it. */
static labels read_labels(equation *e, int rank) {
    labels list = {0};
    const char *start = e->unread, *end = start + strcspn(start, ",-");
    int spare = rank;
    for (const char *at = start; at < end; at++) spare -= *at >= 'A';
    if (rank < 0) spare = e->ellipsis_rank;
    bool has_ellipsis = false;
    for (const char *at = start; at < end && list.count <= ISO_MAX_RANK; at++) {
        if (*at >= 'A' && *at <= 'Z') {
            list.at[list.count++] = (uint8_t)(FIRST_CAPITAL + *at - 'A');
        } else if (*at >= 'a' && *at <= 'z') {
            list.at[list.count++] = (uint8_t)(FIRST_SMALL + *at - 'a');
        } else if (!has_ellipsis && strncmp(at, "...", 3) == 0) {
            for (int i = spare; i > 0; i--) list.at[list.count++] = (uint8_t)(FIRST_CAPITAL - i);
            if (spare > e->ellipsis_rank) e->ellipsis_rank = spare;
            has_ellipsis = true;
            at += 2;
        } else if (*at != ' ') {
            refuse_equation(e);
        }
    }
    if (rank < 0 ? list.count > ISO_MAX_RANK : list.count != rank) refuse_equation(e);
    e->unread = end + (*end == ',');
    return list;
}

/* Checks the whole equation, finds the extents and uses, and gives the labels of the result. */
static labels survey(equation *e) {
    lowering *l = e->lowering;
    const char *start = e->unread;
    for (int i = 0; i < l->node->input_count && !l->problem; i++) {
        if (i && (e->unread == start || e->unread[-1] != ',')) refuse_equation(e);
        const iso_dims shape = operand_shape(l, i);
        const labels list = read_labels(e, shape.rank);
        for (int axis = 0; axis < shape.rank && !l->problem; axis++) {
            int64_t *extent = &e->extents[list.at[axis]];
            if (!e->uses[list.at[axis]]++ || *extent == 1) *extent = shape.at[axis];
            if (shape.at[axis] != *extent && shape.at[axis] != 1) refuse_equation(e);
        }
    }
    labels result = {0};
    if (strncmp(e->unread, "->", 2) == 0) {
        e->unread += 2;
        result = read_labels(e, -1);
    } else {
        for (int label = 0; label < LABEL_COUNT; label++)
            if (label < FIRST_CAPITAL ? e->uses[label] : e->uses[label] == 1)
                result.at[result.count++] = (uint8_t)label;
    }
    if (*e->unread || __builtin_popcountll(set_of(&result)) != result.count) refuse_equation(e);
    for (int i = 0; i < result.count; i++)
        if (!e->uses[result.at[i]]++) refuse_equation(e);
    e->unread = start;
    return result;
}

/* An axis for each label up to `split`, one for all from there up to `end`, and one for the rest.
 * With a `split` of -1 each label has its axis. */
static iso_tensor *shaped(const equation *e, iso_tensor *t, const labels *list, int split,
                          int end) {
    const int rank = split < 0 ? list->count : split + 2;
    iso_dims shape = {rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    for (int i = 0; i < list->count && rank <= ISO_MAX_RANK; i++)
        shape.at[split < 0 || i < split ? i : split + (i >= end)] *= e->extents[list->at[i]];
    return iso_reshape(t, shape);
}

/* `order` lists the term's labels. */
static iso_tensor *ordered(const term *t, const labels *order) {
    iso_dims axes = {.rank = order->count};
    for (int i = 0; i < order->count && i < ISO_MAX_RANK; i++)
        while (t->labels.at[axes.at[i]] != order->at[i]) axes.at[i]++;
    return iso_transpose(t->tensor, axes);
}

/* Sums over the labels that nothing else has. */
static void sum_out(term *t, label_set kept) {
    const labels old = t->labels;
    iso_dims axes = {0};
    for (int i = 0; i < old.count && i < ISO_MAX_RANK; i++)
        if (!(kept & bit(old.at[i]))) axes.at[axes.rank++] = i;
    if (axes.rank) t->tensor = iso_sum_dims(t->tensor, axes, false);
    t->labels.count = 0;
    append_among(&t->labels, &old, kept);
}

/* A label that a term repeats picks a diagonal. */
static term read_term(equation *e, int index) {
    const iso_dims shape = operand_shape(e->lowering, index);
    const labels written = read_labels(e, shape.rank);
    term t = {operand(e->lowering, index), {0}};
    for (int axis = 0; axis < shape.rank; axis++) {
        e->uses[written.at[axis]]--;
        if (shape.at[axis] != 1) t.labels.at[t.labels.count++] = written.at[axis];
    }
    t.tensor = shaped(e, t.tensor, &t.labels, -1, 0);
    for (int later = t.labels.count - 1; later > 0; later--) {
        uint8_t *at = t.labels.at;
        const uint8_t label = at[later], *twin = memchr(at, label, (size_t)later);
        if (!twin) continue;
        /* The last axis takes the place of this one, which then comes right after its twin. */
        const int first = (int)(twin - at), last = --t.labels.count;
        iso_dims axes = {.rank = last + 1}, merged = {.rank = last};
        at[later] = at[last];
        for (int i = 0; i < last; i++) {
            axes.at[i + (i > first)] = i == later ? last : i;
            merged.at[i] = e->extents[at[i]];
        }
        axes.at[first + 1] = later;
        const int64_t extent = e->extents[label];
        merged.at[first] *= extent;
        t.tensor = iso_reshape(iso_transpose(t.tensor, axes), merged);
        t.tensor = iso_slice(t.tensor, first, 0, extent, extent + 1);
    }
    return t;
}

/* [batch..., rows, depth] times [batch..., depth, columns]. */
static term multiplied(const equation *e, term a, term b, label_set kept) {
    sum_out(&a, kept | set_of(&b.labels));
    sum_out(&b, kept | set_of(&a.labels));
    const label_set shared = set_of(&a.labels) & set_of(&b.labels);
    term product = {0};
    append_among(&product.labels, &a.labels, shared & kept);
    const int batch_end = product.labels.count;
    labels right = product.labels;
    append_among(&product.labels, &a.labels, ~shared);
    const int rows_end = product.labels.count;
    labels left = product.labels;
    append_among(&product.labels, &b.labels, ~shared);
    append_among(&left, &a.labels, shared & ~kept);
    append_among(&right, &a.labels, shared & ~kept);
    const int depth_end = right.count;
    append_among(&right, &b.labels, ~shared);

    iso_tensor *(*const multiply)(iso_tensor *, iso_tensor *) = depth_end == batch_end ? iso_mul
                                                                : has_integers(e->lowering)
                                                                    ? iso_wide_matmul
                                                                    : iso_matmul;
    product.tensor = multiply(shaped(e, ordered(&a, &left), &left, batch_end, rows_end),
                              shaped(e, ordered(&b, &right), &right, batch_end, depth_end));
    product.tensor = shaped(e, product.tensor, &product.labels, -1, 0);
    return product;
}

static iso_tensor *einsum(lowering *l) {
    equation e = {.lowering = l, .unread = text_attribute(l, EQUATION)};
    const labels result = survey(&e);
    if (l->problem) return NULL;
    term total = read_term(&e, 0);
    for (int i = 1; i < l->node->input_count && !iso_check(total.tensor); i++) {
        const term next = read_term(&e, i);
        label_set kept = 0;
        for (int label = 0; label < LABEL_COUNT; label++)
            if (e.uses[label]) kept |= bit(label);
        total = multiplied(&e, total, next, kept);
    }
    if (iso_check(total.tensor)) return total.tensor;
    sum_out(&total, set_of(&result));
    labels order = {0};
    append_among(&order, &result, set_of(&total.labels));
    return wrapped(l, shaped(&e, ordered(&total, &order), &result, -1, 0));
}

static iso_tensor *determinant(lowering *l) {
    return iso_operate(&iso_determinant_op, NULL, ISO_TENSORS(operand(l, 0)));
}

const onnx_operator iso_onnx_algebra[] = {
    {"Det", "F>T", .lower = determinant},
    {"Einsum", "N*>T", einsum, .attributes = {EQUATION}},
    {0},
};
