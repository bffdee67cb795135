/* A gradient costs what its forward pass does. At these sizes, a rule that copied a whole tensor
 * for each part would move 100 GB or more, and one that built a square matrix would ask for as
 * much. */
#include "checks.h"
#include "support/allocations.h"

enum { PARTS = 4000, WIDTH = 2048, SAMPLES = 200000 };

typedef iso_tensor *taker(iso_tensor *x, int64_t index);

static iso_tensor *index_of(int64_t index) { return iso_from_list_i64(ISO_DIMS(1), &index, 1); }

static iso_tensor *by_slice(iso_tensor *x, int64_t i) { return iso_slice(x, 0, i, 1, 1); }
static iso_tensor *by_gather(iso_tensor *x, int64_t i) { return iso_gather(x, index_of(i), 0); }

static iso_tensor *through_views(iso_tensor *x, int64_t i) {
    x = iso_swap_axes(iso_reshape(iso_slice(x, 0, i, PARTS - i, 1), ISO_DIMS(-1, 2, WIDTH / 2)), 0,
                      1);
    return iso_slice(x, 1, 0, 1, 1);
}

static iso_tensor *sum_of_parts(iso_weights *w, iso_weights *batch, void *take) {
    (void)batch;
    iso_tensor *sum = iso_zeros(ISO_DIMS());
    for (int64_t i = 0; i < PARTS; i++)
        sum = iso_add(sum, iso_sum((*(taker **)take)(iso_get(w, "x"), i)));
    return sum;
}

/* Each row is filled from the one before it, whose values its gradient needs. */
static iso_tensor *filled(iso_weights *w, iso_weights *batch, void *user) {
    (void)batch, (void)user;
    iso_tensor *x = iso_take(w, "x");
    for (int64_t i = 1; i < PARTS; i++) {
        iso_tensor *row = iso_abs(by_slice(iso_copy(x), i - 1));
        x = iso_set_slice(x, 0, i, row);
    }
    return iso_sum(x);
}

static iso_tensor *resized(iso_weights *w, iso_weights *batch, void *user) {
    (void)batch, (void)user;
    return iso_sum(iso_resize(iso_take(w, "x"), 1, 2L * SAMPLES, ISO_BILINEAR));
}

/* The weight [PARTS, WIDTH] meets a batch of columns. */
static iso_tensor *shared_matrix(iso_weights *w, iso_weights *batch, void *user) {
    (void)batch, (void)user;
    return iso_sum(iso_matmul(iso_take(w, "x"), iso_ones(ISO_DIMS(16, WIDTH, 1))));
}

/* Checks the gradient of x, which is ones, at its first and its last element. */
static void has_gradient(iso_loss loss, void *user, iso_dims shape, float first, float last) {
    iso_weights *w = store_with("x", iso_ones(shape)), *batch = iso_new_weights();
    const int64_t count = shape.at[0] * shape.at[1];
    iso_gradient_result result;
    largest_allocation();
    succeed(iso_gradients(loss, w, batch, user, NULL, &result));
    assert_true(largest_allocation() < 5 * sizeof(float) * PARTS * WIDTH);
    assert_near(value_in(iso_copy_weights(result.gradients), "x", 0), first, 0);
    assert_near(value_in(result.gradients, "x", count - 1), last, 0);
    iso_weights_free(result.input_gradients);
    iso_weights_free(w);
    iso_weights_free(batch);
}

static void parts_of_a_large_tensor(void **state) {
    (void)state;
    taker *takers[] = {by_slice, by_gather, through_views};
    for (int i = 0; i < 3; i++)
        has_gradient(sum_of_parts, &takers[i], ISO_DIMS(PARTS, WIDTH), 1, 1);
    has_gradient(filled, NULL, ISO_DIMS(PARTS, WIDTH), PARTS, 0);
}

static void long_signals_and_shared_matrices(void **state) {
    (void)state;
    has_gradient(resized, NULL, ISO_DIMS(1, SAMPLES), 2, 2);
    has_gradient(shared_matrix, NULL, ISO_DIMS(PARTS, WIDTH), 16, 16);
}

/* The gradient needs the product, which is too large for the host to keep once it is freed. */
static iso_tensor *large_product(iso_weights *w, iso_weights *batch, void *user) {
    (void)user;
    iso_tensor *product = iso_matmul(iso_take(batch, "x"), iso_take(w, "x"));
    return iso_mean(iso_abs(product));
}

static void a_trainer_keeps_a_large_arena_until_it_is_freed(void **state) {
    (void)state;
    enum { SIDE = 8200 };
    const iso_memory_use before = iso_memory();
    iso_trainer *trainer = trainer_for(large_product, store_with("x", iso_ones(ISO_DIMS(1, SIDE))),
                                       (iso_trainer_options){.optimizer = ISO_SGD});
    largest_allocation();
    for (int step = 0; step < 2; step++) {
        succeed(step_on(trainer, iso_ones(ISO_DIMS(SIDE, 1)), 0.25 * SIDE));
        assert_true(step ? largest_allocation() < 1 << 20 : largest_allocation() > 256 << 20);
    }
    assert_near(value_in(iso_trainer_weights(trainer), "x", SIDE - 1), 0.5F, 1e-4F);
    iso_trainer_free(trainer);
    assert_int_equal(iso_memory().bytes, before.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_of_a_large_tensor),
        cmocka_unit_test(long_signals_and_shared_matrices),
        cmocka_unit_test(a_trainer_keeps_a_large_arena_until_it_is_freed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
