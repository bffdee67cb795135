/* Operations along axes. */
#include "naive.h"
#include "trial.h"

/* An array as `count` lines along one axis: line i starts at line_start(l, i). */
typedef struct lines {
    int axis;
    int64_t count, length, step;
} lines;

static lines lines_along(array a, int axis) {
    lines l = {axis, a.count / a.shape.at[axis], a.shape.at[axis], 1};
    while (++axis < a.shape.rank) l.step *= a.shape.at[axis];
    return l;
}

/* Large trials favour the longest axis, which crosses the blocks of a sum. */
static lines random_lines(array a) {
    int axis = between(0, a.shape.rank - 1);
    if (is_large_trial() && !one_in(3))
        for (int other = 0; other < a.shape.rank; other++)
            if (a.shape.at[other] > a.shape.at[axis]) axis = other;
    return lines_along(a, axis);
}

static int64_t line_start(lines l, int64_t line) {
    return line / l.step * l.step * l.length + line % l.step;
}

/* One value for each line, in a shape that broadcasts against the array's. */
static array per_line(array a, lines l, float (*reduce)(const float *, int64_t, int64_t)) {
    iso_dims shape = a.shape;
    shape.at[l.axis] = 1;
    array answer = zeros(shape);
    FOR_EACH(i, answer) answer.at[i] = reduce(a.at + line_start(l, i), l.length, l.step);
    return answer;
}

static float mean_of(const float *values, int64_t count, int64_t step) {
    return sum_in_blocks(values, count, step) / (float)count;
}

static float max_of(const float *values, int64_t count, int64_t step) {
    float most = -INFINITY;
    for (int64_t i = 0; i < count; i++) most = larger(most, values[i * step]);
    return most;
}

static float min_of(const float *values, int64_t count, int64_t step) {
    float least = INFINITY;
    for (int64_t i = 0; i < count; i++) least = smaller(least, values[i * step]);
    return least;
}

static float argmax_of(const float *values, int64_t count, int64_t step) {
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(values[best * step]); i++)
        if (!(values[i * step] <= values[best * step])) best = i;
    return (float)best;
}

static const struct {
    float (*naive)(const float *, int64_t, int64_t);
    iso_tensor *(*along)(iso_tensor *, int);
    iso_tensor *(*whole)(iso_tensor *);
} reductions[] = {{sum_in_blocks, iso_sum_axis, iso_sum},
                  {mean_of, iso_mean_axis, iso_mean},
                  {max_of, iso_max_axis, iso_max},
                  {min_of, iso_min_axis, iso_min},
                  {argmax_of, iso_argmax, NULL}};

static void reductions_along_an_axis(void) {
    int which = between(0, 4);
    array x = awkward_array(random_shape(1, 5));
    lines l = random_lines(x);
    array answer = per_line(x, l, reductions[which].naive);
    answer.shape.rank--;
    for (int axis = l.axis; axis < answer.shape.rank; axis++)
        answer.shape.at[axis] = answer.shape.at[axis + 1];
    while (next_engine()) expect_bits(reductions[which].along(tensor_of(x), l.axis), answer);
}

static void reductions_of_everything(void) {
    int which = between(0, 3);
    array x = (which < 2 ? random_array : awkward_array)(random_shape(0, 5));
    array answer = zeros(ISO_DIMS());
    answer.at[0] = reductions[which].naive(x.at, x.count, 1);
    while (next_engine()) expect_bits(reductions[which].whole(tensor_of(x)), answer);
}

static void sums_over_several_axes_are_row_major(void) {
    array x = random_array(random_shape(1, 6));
    iso_dims axes = {0}, shape = x.shape, summed = x.shape;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        bool chosen = one_in(2) || (axis == 0 && axes.rank == 0);
        if (chosen) axes.at[axes.rank++] = axis;
        (chosen ? &shape : &summed)->at[axis] = 1;
    }
    array answer = zeros(shape), terms = zeros(summed);
    FOR_EACH(i, answer) {
        iso_dims kept = position_of(shape, i);
        FOR_EACH(j, terms) {
            iso_dims at = position_of(summed, j);
            for (int axis = 0; axis < at.rank; axis++) at.at[axis] += kept.at[axis];
            terms.at[j] = *element(x, at);
        }
        answer.at[i] = sum_in_blocks(terms.at, terms.count, 1);
    }
    while (next_engine()) {
        iso_tensor *t = tensor_of(x);
        expect_bits(one_in(2) ? iso_sum_dims(t, axes, true) : iso_reduce_to(t, shape), answer);
    }
}

static array combine(array a, char operation, array b) {
    array answer = zeros(a.shape);
    FOR_EACH(i, a) {
        float x = a.at[i], y = *element(b, position_of(a.shape, i));
        answer.at[i] = operation == '-' ? x - y : operation == '*' ? x * y : x / y;
    }
    return answer;
}

static void softmax_subtracts_the_maximum(void) {
    array x = awkward_array(random_shape(1, 4));
    lines l = random_lines(x);
    array shifted = combine(x, '-', per_line(x, l, max_of)), powers = mapped(shifted, iso_exp);
    array sums = per_line(powers, l, sum_in_blocks);
    bool in_logs = one_in(2);
    if (!in_logs) FOR_EACH(i, sums) sums.at[i] = 1 / sums.at[i];
    array answer =
        in_logs ? combine(shifted, '-', mapped(sums, iso_log)) : combine(powers, '*', sums);
    while (next_engine())
        expect_bits((in_logs ? iso_log_softmax : iso_softmax)(tensor_of(x), l.axis), answer);
}

static void normalize_divides_by_the_norm(void) {
    array x = awkward_array(random_shape(1, 4));
    lines l = random_lines(x);
    array norms = per_line(combine(x, '*', x), l, sum_in_blocks);
    FOR_EACH(i, norms) norms.at[i] = larger(sqrtf(norms.at[i]), 1e-12f);
    array answer = combine(x, '/', norms);
    while (next_engine()) expect_bits(iso_normalize(tensor_of(x), l.axis), answer);
}

static void layer_norm_centres_first(void) {
    array x = awkward_array(random_shape(1, 4));
    lines l = lines_along(x, x.shape.rank - 1);
    array weight = random_array(ISO_DIMS(l.length)), bias = random_array(weight.shape);
    array centred = combine(x, '-', per_line(x, l, mean_of));
    array scales = per_line(combine(centred, '*', centred), l, mean_of);
    FOR_EACH(i, scales) scales.at[i] = 1 / sqrtf(scales.at[i] + 1e-5f);
    array answer = combine(centred, '*', scales);
    FOR_EACH(i, answer)
    answer.at[i] = multiply_add(answer.at[i], weight.at[i % l.length], bias.at[i % l.length]);
    while (next_engine())
        expect_bits(iso_layer_norm(tensor_of(x), tensor_of(weight), tensor_of(bias), 1e-5f),
                    answer);
}

static void top_k_is_a_stable_sort(void) {
    array x = awkward_array(random_shape(1, 4)), taken = zeros(x.shape);
    lines l = random_lines(x), top = l;
    iso_dims shape = x.shape;
    shape.at[l.axis] = top.length = between(1, l.length < 40 ? (int)l.length : 40);
    bool wants_indices = one_in(2);
    array answer = zeros(shape);
    for (int64_t line = 0; line < l.count; line++) {
        float *values = x.at + line_start(l, line), *gone = taken.at + line_start(l, line);
        for (int64_t place = 0; place < top.length; place++) {
            int64_t best = -1;
            for (int64_t at = 0; at < l.length * l.step; at += l.step)
                if (gone[at] == 0 && (best < 0 || values[at] > values[best] ||
                                      (isnan(values[best]) && !isnan(values[at]))))
                    best = at;
            gone[best] = 1;
            int64_t index = best / l.step;
            answer.at[line_start(top, line) + place * l.step] =
                wants_indices ? (float)index : values[best];
        }
    }
    while (next_engine())
        expect_bits((wants_indices ? iso_arg_top_k : iso_top_k)(tensor_of(x), top.length, l.axis),
                    answer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROPERTY(reductions_along_an_axis, 80),
        PROPERTY(reductions_of_everything, 32),
        PROPERTY(sums_over_several_axes_are_row_major, 48),
        PROPERTY(softmax_subtracts_the_maximum, 32),
        PROPERTY(normalize_divides_by_the_norm, 16),
        PROPERTY(layer_norm_centres_first, 16),
        PROPERTY(top_k_is_a_stable_sort, 24),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
