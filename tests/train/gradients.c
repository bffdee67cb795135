/* Every gradient in gradients.txt is near PyTorch's float64, and has the same bits on every back
 * end of an arithmetic, with any number of threads. generate.py describes the file. */
#include "cases/evaluate.h"
#include "checks.h"

enum { MOST_LEAVES = 8 };
/* Relative to the largest sampled element of any of the case's gradients. */
static const double TOLERANCE = 2e-5;
static const char *const NAMES[MOST_LEAVES] = {"a", "b", "c", "d", "e", "f", "g", "h"};

typedef struct problem_set {
    const term *expression, *leaves[MOST_LEAVES];
    int leaf_count;
    iso_weights *traced;
} problem_set;

static void find_leaves(problem_set *s, const term *t) {
    if (is_named(t, "random") || is_named(t, "eighths")) s->leaves[s->leaf_count++] = t;
    for (int i = 0; i < t->count; i++) find_leaves(s, &t->parts[i]);
}

static iso_tensor *substitute(const term *expression, iso_tensor *t, void *user) {
    const problem_set *s = user;
    for (int i = 0; i < s->leaf_count; i++) {
        if (s->leaves[i] != expression) continue;
        iso_free(t);
        return iso_get(s->traced, NAMES[i]);
    }
    return t;
}

/* The table of cases has no use for these functions. */
static iso_tensor *result_of(problem_set *s, const term *e) {
#define T(i) (is_named(&e->parts[i], "null") ? ISO_NONE : result_of(s, &e->parts[i]))
#define CALL(name, ...)                                                                            \
    if (is_named(e, #name)) return iso_##name(__VA_ARGS__)
    CALL(mul, T(0), T(1));
    CALL(detach, T(0));
    CALL(cross_entropy, T(0), T(1),
         &(iso_cross_entropy_options){.label_smoothing = float_of(&e->parts[2])});
    CALL(binary_cross_entropy, T(0), T(1));
    CALL(binary_cross_entropy_with_logits, T(0), T(1));
    CALL(mean_squared_error, T(0), T(1));
    CALL(batch_norm_training, T(0), ISO_NONE, ISO_NONE, T(1), T(2), 1e-5F, 0.1F);
    CALL(rms_norm, T(0), T(1), float_of(&e->parts[2]));
    CALL(rotary, T(0), T(1), T(2), is_named(&e->parts[3], "true"));
    CALL(attention, T(0), T(1), T(2), T(3),
         &(iso_attention_options){.causal = is_named(&e->parts[4], "true")});
    return evaluate(e, substitute, s);
}

static iso_tensor *weighted_sum(iso_weights *w, iso_weights *batch, void *user) {
    (void)batch;
    problem_set *s = user;
    s->traced = w;
    iso_tensor *result = result_of(s, s->expression);
    iso_storage factors;
    succeed(iso_new_storage(ISO_F32, (size_t)iso_count(result), &factors));
    for (uint32_t i = 0; i < factors.count; i++) ((float *)factors.data)[i] = spread(scramble(i));
    const iso_dims shape = iso_shape(result);
    return iso_sum(iso_mul(result, iso_from_storage(shape, factors)));
}

static iso_weights *gradients_of(const table_case *c) {
    problem_set s = {.expression = &c->expression};
    find_leaves(&s, &c->expression);
    iso_weights *w = iso_new_weights(), *batch = iso_new_weights();
    for (int i = 0; i < s.leaf_count; i++) iso_put(w, NAMES[i], evaluate(s.leaves[i], NULL, NULL));
    iso_gradient_result result;
    iso_problem *problem = iso_gradients(weighted_sum, w, batch, &s, NULL, &result);
    if (problem) fail_msg("line %d: %s", c->line, iso_describe(problem));
    iso_weights_free(w);
    iso_weights_free(batch);
    iso_weights_free(result.input_gradients);
    return result.gradients;
}

static bool is_near(const table_case *c, const iso_weights *gradients) {
    const term *lists = c->answer.parts;
    assert_int_equal(iso_weight_names(gradients, NULL, 0), c->answer.count);
    double scale = 0.1, worst = 0;
    for (int leaf = 0; leaf < c->answer.count; leaf++) {
        iso_storage values = iso_expect_storage(iso_get(gradients, NAMES[leaf]));
        const size_t step = (size_t)integer_of(&lists[leaf].parts[0]);
        assert_int_equal((values.count + step - 1) / step, lists[leaf].count - 1);
        for (int i = 1; i < lists[leaf].count; i++) {
            const double wanted = float_of(&lists[leaf].parts[i]);
            const double error = fabs(((float *)values.data)[(size_t)(i - 1) * step] - wanted);
            scale = fmax(scale, fabs(wanted));
            worst = isnan(error) ? INFINITY : fmax(worst, error);
        }
        iso_storage_free(values);
    }
    if (worst > TOLERANCE * scale) print_error("line %d: off by %g in %g\n", c->line, worst, scale);
    return worst <= TOLERANCE * scale;
}

static void gradients_are_pytorchs_on_every_back_end(void **state) {
    (void)state;
    const table cases = the_table();
    assert_true(cases.count > 500);
    int failures = 0;
    for (const table_case *c = cases.cases; c < cases.cases + cases.count; c++) {
        uint32_t hashes[2] = {0};
        for (int backend = 0; use_backend(backend, 1 + backend / 2 % 2 * 2); backend++) {
            iso_weights *gradients = gradients_of(c);
            uint32_t *first = &hashes[iso_host_kernels(backend)->fused];
            if (!*first) failures += !is_near(c, gradients);
            const uint32_t hash = hash_of_store(gradients);
            if (*first && *first != hash)
                fail_msg("line %d: %s has other bits", c->line, iso_backend());
            *first = hash;
        }
    }
    assert_int_equal(failures, 0);
    assert_int_equal(iso_memory().tensors, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(gradients_are_pytorchs_on_every_back_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
