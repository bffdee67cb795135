/* What a run of several stages may hold, compute and give. flow_samples.py writes the models. */
#include "files/scratch.h"
#include "onnx/sample_inputs.h"
#include "support/allocations.h"
#include "tensor/problem.h"

#define SEED(name) ISO_ROOT "/tests/fuzz/seeds/onnx/" name ".onnx"

enum { MIB = 1 << 20 };

static iso_tensor *integer(int64_t value) { return iso_from_list_i64(ISO_DIMS(1), &value, 1); }

static void plans_for_many_lengths_share_one_limit(void **state) {
    (void)state;
    /* The shorter masks are kept as constants, and the longer ones are computed on each run. */
    iso_program *program =
        iso_load_program(SEED("causal"), &(iso_program_options){.memory_limit = 4 * MIB});
    for (int64_t length = 380; length < 600; length += 7) {
        iso_tensor *y = iso_program_run(program, iso_ones(ISO_DIMS(length, 4)));
        assert_float_equal(item_of(iso_mean(y)), 1, 1e-4);
        assert_in_range(iso_memory().bytes + iso_program_memory(program), 0, 4 * MIB);
    }
    assert_failed(iso_program_run(program, iso_ones(ISO_DIMS(4096, 4))), ISO_LIMIT_EXCEEDED,
                  "memory limit");
    assert_float_equal(item_of(iso_sum(iso_program_run(program, iso_ones(ISO_DIMS(2, 4))))), 8, 0);
    iso_program_free(program);
}

static void a_long_mask_is_not_kept(void **state) {
    (void)state;
    iso_program *program = iso_load_program(SEED("causal"), NULL);
    assert_float_equal(item_of(iso_mean(iso_program_run(program, iso_ones(ISO_DIMS(1024, 4))))), 1,
                       1e-4);
    assert_in_range(iso_memory().bytes, 0, MIB / 8);
    iso_program_free(program);
}

static void a_shape_that_is_an_input_keeps_to_the_limit(void **state) {
    (void)state;
    iso_program *program =
        iso_load_program(SEED("expand"), &(iso_program_options){.memory_limit = 64 * MIB});
    largest_allocation();
    assert_failed(iso_program_run(program, integer(1 << 28)), ISO_LIMIT_EXCEEDED, "memory limit");
    assert_in_range(largest_allocation(), 0, MIB);
    assert_float_equal(item_of(iso_sum(iso_program_run(program, integer(3)))), 21, 0);
    iso_program_free(program);
}

static void loops_count_together_and_their_results_count_as_memory(void **state) {
    (void)state;
    /* Three outer turns, with two inner ones in each. */
    for (int most = 8; most <= 9; most++) {
        iso_program *program =
            iso_load_program(SEED("loops"), &(iso_program_options){.max_iterations = most});
        iso_tensor *y = iso_program_run(program, iso_ones(ISO_DIMS(1)));
        if (most < 9)
            assert_failed(y, ISO_LIMIT_EXCEEDED, "max_iterations of 8");
        else
            assert_float_equal(item_of(y), 1, 0);
        iso_program_free(program);
    }
    iso_program *program =
        iso_load_program(SEED("endless"), &(iso_program_options){.memory_limit = MIB});
    assert_failed(iso_program_run(program, iso_ones(ISO_DIMS(1))), ISO_LIMIT_EXCEEDED,
                  "memory limit");
    iso_program_free(program);
    program = iso_load_program(SEED("endless"), &(iso_program_options){.max_iterations = -1});
    assert_problem(iso_problem_copy(iso_check_program(program)), ISO_INVALID_ARGUMENT, "negative");
    iso_program_free(program);
}

static iso_weights *run_for(const iso_program *program, const char *output) {
    iso_weights *inputs = iso_new_weights();
    iso_put(inputs, "x", iso_full(ISO_DIMS(2), 9));
    iso_weights *outputs = iso_program_run_with(
        program, inputs, &(iso_run_options){.outputs = &output, .output_count = 1});
    iso_weights_free(inputs);
    return outputs;
}

static void only_the_wanted_outputs_are_computed(void **state) {
    (void)state;
    iso_program *program = iso_load_program(SEED("ports"), NULL);
    assert_int_equal(iso_program_input_count(program), 1);
    iso_weights *outputs[] = {run_for(program, "sum"), run_for(program, "picked"),
                              run_for(program, "total")};
    assert_int_equal(iso_weight_names(outputs[0], NULL, 0), 1);
    assert_float_equal(item_of(iso_sum(iso_get(outputs[0], "sum"))), 28, 0);
    assert_failed(iso_get(outputs[1], "picked"), ISO_INDEX_OUT_OF_BOUNDS, "Gather");
    assert_failed(iso_get(outputs[2], "total"), ISO_MISSING_NAME,
                  "no output \"total\"; the program gives \"sum\", \"picked\"");
    for (int i = 0; i < 3; i++) iso_weights_free(outputs[i]);
    iso_program_free(program);
}

static void metadata_can_be_read_and_is_saved(void **state) {
    (void)state;
    static const char alphabet[] = "a\nb\0ç";
    const char *const paths[] = {SEED("ports"), "saved.onnx"};
    for (int i = 0; i < 2; i++) {
        iso_program *program = iso_load_program(paths[i], NULL);
        const iso_metadata *entry = iso_program_metadata(program, 0);
        assert_string_equal(entry->key, "alphabet");
        assert_int_equal(entry->value_size, sizeof alphabet - 1);
        assert_memory_equal(entry->value, alphabet, sizeof alphabet);
        assert_string_equal(iso_program_metadata(program, 1)->value, "");
        assert_null(iso_program_metadata(program, 2));
        assert_ok(iso_save_program("saved.onnx", program));
        iso_program_free(program);
    }
}

static iso_problem *load_run_and_encode(void *path) {
    iso_program *program = iso_load_program(path, NULL);
    iso_weights *inputs = sample_inputs(program, 2),
                *outputs = iso_program_run_named(program, inputs);
    iso_problem *problem = iso_problem_copy(iso_check_weights(outputs));
    iso_bytes bytes = {0};
    if (!problem) problem = iso_encode_program(program, &bytes);
    iso_bytes_free(bytes);
    iso_weights_free(inputs);
    iso_weights_free(outputs);
    iso_program_free(program);
    return problem;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    const char *const paths[] = {SEED("loops"),    SEED("scan"),   SEED("sequences"),
                                 SEED("searches"), SEED("expand"), SEED("ports")};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        assert_true(fail_each_allocation(load_run_and_encode, (void *)paths[i]) > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(plans_for_many_lengths_share_one_limit),
        SCRATCH_TEST(a_long_mask_is_not_kept),
        SCRATCH_TEST(a_shape_that_is_an_input_keeps_to_the_limit),
        SCRATCH_TEST(loops_count_together_and_their_results_count_as_memory),
        SCRATCH_TEST(only_the_wanted_outputs_are_computed),
        SCRATCH_TEST(metadata_can_be_read_and_is_saved),
        SCRATCH_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
