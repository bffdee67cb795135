#include "files/scratch.h"

#include "model/table.h"
#include "support/allocations.h"
#include "tensor/problem.h"

static void assert_names(const iso_weights *w, const char *expected) {
    const char *names[8];
    char joined[64] = "";
    size_t count = iso_weight_names(w, names, 8);
    for (size_t i = 0, at = 0; i < count; i++)
        at += (size_t)snprintf(joined + at, sizeof joined - at, "%s%s", i ? " " : "", names[i]);
    assert_string_equal(joined, expected);
}

static uint32_t next_random(uint32_t *seed) { return (*seed = *seed * 1664525 + 1013904223) >> 8; }

static void put_replaces_in_place_and_take_removes(void **state) {
    (void)state;
    iso_weights *w = iso_new_weights();
    iso_put(w, "b", scalar(1));
    iso_put(w, "a", scalar(2));
    iso_put(w, "b", scalar(3));
    assert_names(w, "b a");
    assert_true(item_of(iso_get(w, "b")) == 3);
    assert_true(item_of(iso_takef(w, "%c", 'b')) == 3);
    assert_names(w, "a");
    assert_failed(iso_take(w, "b"), ISO_MISSING_NAME,
                  "take: no tensor is named \"b\"; the nearest is \"a\"");
    assert_true(item_of(iso_take(w, "a")) == 2);
    assert_failed(iso_get(w, "a"), ISO_MISSING_NAME, "the store is empty");
    assert_null(iso_check_weights(w));
    iso_weights_free(w);
}

static void outputs_stay_marked_after_a_take_and_in_a_copy(void **state) {
    (void)state;
    iso_weights *w = iso_new_weights();
    assert_null(iso_marked_outputs(w));
    assert_true(item_of(iso_output(w, "boxes", scalar(4))) == 4);
    assert_true(item_of(iso_take(w, "boxes")) == 4);
    iso_weights *copy = iso_copy_weights(w);
    iso_weights_free(w);
    assert_true(item_of(iso_get(iso_marked_outputs(copy), "boxes")) == 4);
    iso_weights_free(copy);
}

static iso_tensor *swap_model(iso_weights *w, iso_tensor *x, void *user) {
    iso_tensor *kept = iso_keep(w, "input", x);
    if (iso_check(kept)) return kept;
    iso_free(kept);
    return iso_takef(w, "%s", (const char *)user);
}

static void run_leaves_the_store_alone_and_run_keeping_does_not(void **state) {
    (void)state;
    iso_weights *w = iso_new_weights();
    iso_put(w, "weight", scalar(5));
    iso_put(w, "spare", scalar(6));
    for (int i = 0; i < 2; i++)
        assert_true(item_of(iso_run(swap_model, w, scalar(1), "weight")) == 5);
    assert_names(w, "weight spare");
    assert_true(item_of(iso_run_keeping(swap_model, w, scalar(1), "weight")) == 5);
    assert_names(w, "spare input");
    assert_true(item_of(iso_run(swap_model, NULL, scalar(7), "input")) == 7);
    iso_weights_free(w);
}

static void null_arguments_fail_and_leak_nothing(void **state) {
    (void)state;
    iso_put(NULL, "a", scalar(1));
    assert_non_null(iso_check_weights(NULL));
    assert_int_equal(iso_weight_names(NULL, NULL, 0), 0);
    assert_failed(iso_take(NULL, "a"), ISO_INVALID_ARGUMENT, "the store is NULL");
    assert_failed(iso_keep(NULL, "a", scalar(1)), ISO_INVALID_ARGUMENT, "the store is NULL");
    assert_failed(iso_run(NULL, NULL, scalar(1), NULL), ISO_INVALID_ARGUMENT, "the model is NULL");
    iso_weights *w = iso_copy_weights(NULL);
    assert_non_null(iso_check_weights(w));
    iso_weights_free(w);

    w = iso_new_weights();
    assert_failed(iso_get(w, NULL), ISO_INVALID_ARGUMENT, "the name is NULL");
    iso_put(w, "null", NULL);
    assert_failed(iso_take(w, "null"), ISO_INVALID_ARGUMENT, "is NULL");
    iso_put(w, NULL, scalar(1));
    assert_string_equal(iso_describe(iso_check_weights(w)), "put: the name is NULL");
    iso_weights_free(w);
}

/* The naive store: an array, searched from its end. */
static void any_sequence_of_calls_matches_a_plain_list(void **state) {
    (void)state;
    enum { STEPS = 5000, NAMES = 40 };
    static struct {
        int name, value;
    } list[STEPS];
    int count = 0;
    uint32_t seed = 1;
    iso_weights *w = iso_new_weights(), *earlier = NULL;
    for (int step = 0; step < STEPS; step++) {
        int name = (int)(next_random(&seed) % NAMES), action = (int)(next_random(&seed) % 8),
            at = count - 1;
        while (at >= 0 && list[at].name != name) at--;
        char text[16];
        (void)snprintf(text, sizeof text, "%d", name);
        if (action == 0) {
            iso_weights_free(earlier);
            earlier = w;
            w = iso_copy_weights(earlier);
        } else if (action <= 4) {
            if (action <= 2)
                iso_put(w, text, scalar((float)step));
            else
                iso_free(iso_keep(w, text, scalar((float)step)));
            if (action > 2 || at < 0) at = count++;
            list[at].name = name, list[at].value = step;
        } else if (at < 0) {
            assert_failed(iso_take(w, text), ISO_MISSING_NAME, text);
        } else {
            assert_true(item_of(iso_take(w, text)) == (float)list[at].value);
            memmove(&list[at], &list[at + 1], (size_t)(--count - at) * sizeof list[0]);
        }
    }
    static const char *names[STEPS];
    assert_int_equal(iso_weight_names(w, names, STEPS), count);
    for (int i = 0; i < count; i++) assert_int_equal(strtol(names[i], NULL, 10), list[i].name);
    iso_weights_free(w);
    iso_weights_free(earlier);
}

static int least(int a, int b) { return a < b ? a : b; }

static int naive_distance(const char *a, const char *b) {
    int table[65][65], rows = (int)strlen(a), columns = (int)strlen(b);
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++)
            table[i][j] = !i || !j ? i + j
                                   : least(least(table[i - 1][j], table[i][j - 1]) + 1,
                                           table[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
    return table[rows][columns];
}

static void the_hint_has_the_least_edit_distance(void **state) {
    (void)state;
    uint32_t seed = 2;
    for (int round = 0; round < 300; round++) {
        char names[8][65] = {0};
        for (int n = 0; n < 8; n++)
            for (uint32_t i = 0, length = next_random(&seed) % 65; i < length; i++)
                names[n][i] = "ab.\xc3"[next_random(&seed) % 4];
        iso_weights *w = iso_new_weights();
        int best = 64;
        for (int n = 1; n < 8; n++) {
            iso_put(w, names[n], NULL);
            best = least(best, naive_distance(names[0], names[n]));
        }
        assert_int_equal(naive_distance(names[0], iso_nearest_name(w, names[0])), best);
        iso_weights_free(w);
    }
}

static void a_large_store_finds_each_name_and_the_nearest(void **state) {
    (void)state;
    enum { COUNT = 100000 };
    iso_weights *w = iso_new_weights();
    for (int i = 0; i < COUNT; i++) {
        char name[128];
        (void)snprintf(name, sizeof name, "%060d.layer.%d.weight", 0, i);
        iso_put(w, name, scalar((float)i));
    }
    assert_failed(iso_takef(w, "%060d.layer.76543.wieght", 0), ISO_MISSING_NAME, ".76543.weight");
    for (int i = 0; i < COUNT; i++)
        assert_true(item_of(iso_takef(w, "%060d.layer.%d.weight", 0, i)) == (float)i);
    iso_weights_free(w);
}

static iso_problem *fill_and_run(void *context) {
    (void)context;
    iso_weights *w = iso_new_weights();
    for (char name[] = "a"; name[0] <= 'k'; name[0]++) iso_put(w, name, scalar(name[0]));
    iso_put(w, "c", scalar(3));
    iso_free(iso_output(w, "out", scalar(0)));
    iso_tensor *result = iso_run(swap_model, w, scalar(1), "c");
    float value = 0;
    iso_problem *problem = iso_item(result, &value);
    assert_true(problem || value == 3);
    iso_free(result);
    iso_weights_free(w);
    return problem;
}

static void running_out_of_memory_never_gives_a_stale_tensor(void **state) {
    fail_each_allocation(fill_and_run, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(put_replaces_in_place_and_take_removes),
        SCRATCH_TEST(outputs_stay_marked_after_a_take_and_in_a_copy),
        SCRATCH_TEST(run_leaves_the_store_alone_and_run_keeping_does_not),
        SCRATCH_TEST(null_arguments_fail_and_leak_nothing),
        SCRATCH_TEST(any_sequence_of_calls_matches_a_plain_list),
        SCRATCH_TEST(the_hint_has_the_least_edit_distance),
        SCRATCH_TEST(a_large_store_finds_each_name_and_the_nearest),
        SCRATCH_TEST(running_out_of_memory_never_gives_a_stale_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
