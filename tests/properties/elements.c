/* Operations on single elements, and those that move elements. */
#include "naive.h"
#include "trial.h"

/* A shape that broadcasts to this one. */
static iso_dims narrowed(iso_dims shape) {
    if (one_in(3)) return shape;
    int dropped = one_in(2) ? 0 : between(0, shape.rank);
    iso_dims narrow = iso_dims_of(shape.at + dropped, shape.rank - dropped);
    for (int axis = 0; axis < narrow.rank; axis++)
        if (one_in(3)) narrow.at[axis] = 1;
    return narrow;
}

static iso_dims widest(iso_dims a, iso_dims b) {
    if (a.rank < b.rank) return widest(b, a);
    for (int axis = 0; axis < b.rank; axis++)
        if (b.at[axis] != 1) a.at[a.rank - b.rank + axis] = b.at[axis];
    return a;
}

static void binary_operations_broadcast(void) {
    iso_tensor *(*const operations[])(iso_tensor *, iso_tensor *) = {
        iso_add,  iso_sub,        iso_mul,     iso_div,           iso_maximum, iso_minimum,
        iso_less, iso_less_equal, iso_greater, iso_greater_equal, iso_equal,   iso_not_equal};
    int which = between(0, 11);
    iso_dims shape = random_shape(0, 8);
    array a = awkward_array(narrowed(shape)), b = awkward_array(narrowed(shape));
    array answer = zeros(widest(a.shape, b.shape));
    FOR_EACH(i, answer) {
        iso_dims at = position_of(answer.shape, i);
        float x = *element(a, at), y = *element(b, at);
        answer.at[i] =
            (float[]){x + y,   x - y,    x * y,   x / y,    larger(x, y), smaller(x, y),
                      (x < y), (x <= y), (x > y), (x >= y), (x == y),     (x != y)}[which];
    }
    while (next_engine()) {
        iso_tensor *left = tensor_of(a);
        if (one_in(4)) left = iso_broadcast_to(left, answer.shape);
        expect_bits(operations[which](left, tensor_of(b)), answer);
    }
}

static void select_broadcasts(void) {
    iso_dims shape = random_shape(0, 5);
    array mask = awkward_array(narrowed(shape)), yes = awkward_array(narrowed(shape));
    array no = awkward_array(narrowed(shape));
    array answer = zeros(widest(mask.shape, widest(yes.shape, no.shape)));
    FOR_EACH(i, answer) {
        iso_dims at = position_of(answer.shape, i);
        answer.at[i] = *element(*element(mask, at) != 0 ? yes : no, at);
    }
    while (next_engine())
        expect_bits(iso_select(tensor_of(mask), tensor_of(yes), tensor_of(no)), answer);
}

static iso_tensor *to_its_own_power(iso_tensor *t) { return iso_pow(t, t); }

static void functions_agree_with_the_scalar_backend(void) {
    iso_tensor *(*const functions[])(iso_tensor *) = {
        iso_exp,  iso_log,  iso_sqrt,      iso_neg,          iso_abs,        iso_erf,
        iso_sin,  iso_cos,  iso_relu,      iso_relu6,        iso_sigmoid,    iso_silu,
        iso_tanh, iso_gelu, iso_gelu_tanh, iso_hard_sigmoid, iso_hard_swish, to_its_own_power};
    int which = between(0, 17);
    array x = awkward_array(random_shape(0, 5));
    FOR_EACH(i, x) x.at[i] = ldexpf(x.at[i], one_in(50) ? between(-140, 120) : between(-3, 5));
    array answer = mapped(x, functions[which]);
    while (next_engine()) expect_bits(functions[which](tensor_of(x)), answer);
}

static float check_order(int64_t index, float value, void *user) {
    int64_t *calls = user;
    assert_int_equal(index, (*calls)++);
    return value + (float)index;
}

static void own_functions_run_in_row_major_order(void) {
    array x = awkward_array(random_shape(0, 4)), answer = zeros(x.shape);
    FOR_EACH(i, x) answer.at[i] = x.at[i] + (float)i;
    while (next_engine())
        expect_bits(iso_apply_indexed(tensor_of(x), check_order, &(int64_t){0}), answer);
}

static void reshape_keeps_the_order(void) {
    array x = awkward_array(random_shape(0, 8)), answer = x;
    answer.shape.rank = between(1, ISO_MAX_RANK);
    for (int axis = 0; axis < answer.shape.rank; axis++) answer.shape.at[axis] = 1;
    for (int64_t left = x.count, factor = 2; left > 1; factor++)
        for (; left % factor == 0; left /= factor)
            answer.shape.at[between(0, answer.shape.rank - 1)] *= factor;
    while (next_engine()) expect_bits(iso_reshape(tensor_of(x), answer.shape), answer);
}

static void writing_changes_one_element(void) {
    array x = awkward_array(random_shape(0, 4)), answer = zeros(x.shape);
    int index = between(0, (int)x.count - 1);
    FOR_EACH(i, x) answer.at[i] = i == index ? 9 : x.at[i];
    while (next_engine()) expect_bits(iso_write_flat(tensor_of(x), index, 9), answer);
}

/* `whole`, with the elements of `part` from `start` along the axis. */
static void place(array whole, int axis, int64_t start, array part) {
    FOR_EACH(i, part) {
        iso_dims at = position_of(part.shape, i);
        at.at[axis] += start;
        *element(whole, at) = part.at[i];
    }
}

static void parts_are_joined_or_overwritten(void) {
    array a = awkward_array(random_shape(1, 5));
    iso_dims shape = a.shape;
    int axis = between(0, shape.rank - 1), extent = (int)shape.at[axis];
    shape.at[axis] = between(0, extent);
    array b = awkward_array(shape);
    bool joining = one_in(2);
    int start = joining ? extent : between(0, extent - (int)shape.at[axis]);
    shape.at[axis] = joining ? extent + shape.at[axis] : extent;
    array answer = zeros(shape);
    place(answer, axis, 0, a);
    place(answer, axis, start, b);
    while (next_engine()) {
        iso_tensor *first = tensor_of(a), *second = tensor_of(b);
        expect_bits(joining ? iso_concat(ISO_TENSORS(first, second), axis)
                            : iso_set_slice(first, axis, start, second),
                    answer);
    }
}

static void gather_takes_along_an_axis(void) {
    array x = awkward_array(random_shape(1, 5));
    iso_dims shape = x.shape;
    int axis = between(0, shape.rank - 1), extent = (int)shape.at[axis];
    shape.at[axis] = between(0, extent + 2);
    array indices = zeros(ISO_DIMS(shape.at[axis])), answer = zeros(shape);
    FOR_EACH(i, indices) indices.at[i] = (float)between(-extent, extent - 1);
    FOR_EACH(i, answer) {
        iso_dims at = position_of(shape, i);
        at.at[axis] = ((int)indices.at[at.at[axis]] + extent) % extent;
        answer.at[i] = *element(x, at);
    }
    while (next_engine())
        expect_bits(iso_gather(tensor_of(x), iso_cast(tensor_of(indices), ISO_I64), axis), answer);
}

static void padding_surrounds(void) {
    array x = awkward_array(random_shape(1, 4));
    iso_dims before = x.shape, after = x.shape, shape = x.shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        before.at[axis] = one_in(2) ? 0 : between(1, 2);
        after.at[axis] = one_in(2) ? 0 : between(1, 2);
        shape.at[axis] += before.at[axis] + after.at[axis];
    }
    bool edge = one_in(2);
    array answer = zeros(shape);
    FOR_EACH(i, answer) {
        iso_dims at = position_of(shape, i);
        bool inside = true;
        for (int axis = 0; axis < shape.rank; axis++) {
            int64_t source = at.at[axis] - before.at[axis], last = x.shape.at[axis] - 1;
            at.at[axis] = source < 0 ? 0 : source > last ? last : source;
            inside &= at.at[axis] == source;
        }
        answer.at[i] = inside || edge ? *element(x, at) : 7;
    }
    while (next_engine()) {
        iso_tensor *t = tensor_of(x);
        expect_bits(edge ? iso_pad_edge(t, before, after) : iso_pad(t, before, after, 7), answer);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROPERTY(binary_operations_broadcast, 64),
        PROPERTY(select_broadcasts, 24),
        PROPERTY(functions_agree_with_the_scalar_backend, 48),
        PROPERTY(own_functions_run_in_row_major_order, 8),
        PROPERTY(reshape_keeps_the_order, 40),
        PROPERTY(writing_changes_one_element, 16),
        PROPERTY(parts_are_joined_or_overwritten, 32),
        PROPERTY(gather_takes_along_an_axis, 16),
        PROPERTY(padding_surrounds, 16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
