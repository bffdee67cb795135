/* What belongs to a whole process: the settings, its environment, and iso_expect's exit. */
#include <isotensor.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* Runs `body` in a child, which is the first to call the library, and checks all that it prints. */
static void expect_run(char *variables[], void (*body)(void), int status, const char *printed) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        clearenv();
        for (; variables && *variables; variables++) putenv(*variables);
        body();
        exit(0);
    }
    close(ends[1]);
    char text[1000] = "";
    FILE *output = fdopen(ends[0], "r");
    assert_true(fread(text, 1, sizeof text - 1, output) > 0);
    fclose(output);
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    if (!strstr(text, printed)) fail_msg("no \"%s\" in: %s", printed, text);
    assert_true(WIFEXITED(outcome));
    assert_int_equal(WEXITSTATUS(outcome), status);
}

static void compute_and_tell(void) {
    iso_free(iso_expect(iso_neg(iso_ones(ISO_DIMS(2)))));
    printf("%s %s %d", iso_backend(), iso_arithmetic(), iso_threads());
}

static void the_environment_sets_the_defaults(void **state) {
    (void)state;
    expect_run((char *[]){"ISO_BACKEND=scalar", "ISO_ARITHMETIC=unfused", "ISO_THREADS=5", NULL},
               compute_and_tell, 0, "scalar unfused 5");
    expect_run((char *[]){"ISO_BACKEND=scalar", "ISO_ARITHMETIC=fused", "ISO_THREADS=", NULL},
               compute_and_tell, 0, "scalar fused");
}

static void a_wrong_variable_fails_and_is_named(void **state) {
    (void)state;
    expect_run((char *[]){"ISO_BACKEND=abacus", NULL}, compute_and_tell, 1, "abacus");
    expect_run((char *[]){"ISO_ARITHMETIC=fast", NULL}, compute_and_tell, 1, "fast");
    expect_run((char *[]){"ISO_THREADS=2x", NULL}, compute_and_tell, 1, "ISO_THREADS");
    expect_run((char *[]){"ISO_THREADS=-1", NULL}, compute_and_tell, 1, "ISO_THREADS");
}

static void configure(void) {
    if (iso_configure(&(iso_settings){.threads = 3, .arithmetic = "unfused", .backend = "scalar"}))
        abort();
}

static void configure_and_tell(void) {
    configure();
    compute_and_tell();
}

static void a_call_overrides_the_environment(void **state) {
    (void)state;
    expect_run((char *[]){"ISO_BACKEND=abacus", "ISO_THREADS=x", NULL}, configure_and_tell, 0,
               "scalar unfused 3");
}

static void configure_wrongly(void) {
    configure();
    const iso_settings wrong[] = {{.threads = -1},
                                  {.threads = ISO_MAX_THREADS + 1},
                                  {.threads = 1, .arithmetic = "fast"},
                                  {.threads = 1, .backend = "wasm"}};
    for (int i = 0; i < 4; i++) {
        iso_problem *problem = iso_configure(&wrong[i]);
        if (!problem) abort();
        iso_problem_free(problem);
    }
    compute_and_tell();
}

static void wrong_settings_change_nothing(void **state) {
    (void)state;
    expect_run(NULL, configure_wrongly, 0, "scalar unfused 3");
}

static void configure_and_reset(void) {
    configure();
    if (iso_configure(NULL)) abort();
    compute_and_tell();
}

static void null_restores_the_defaults(void **state) {
    (void)state;
    expect_run((char *[]){"ISO_ARITHMETIC=fused", "ISO_THREADS=6", NULL}, configure_and_reset, 0,
               " fused 6");
}

static void expect_a_failed_tensor(void) { iso_expect(iso_sum_axis(iso_ones(ISO_DIMS(2)), 1)); }

static void expect_its_storage(void) { iso_expect_storage(iso_arange(0, -1)); }

static void expect_prints_the_problem_and_exits(void **state) {
    (void)state;
    expect_run(NULL, expect_a_failed_tensor, 1, "sum_axis: ");
    expect_run(NULL, expect_its_storage, 1, "arange: ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_sets_the_defaults),
        cmocka_unit_test(a_wrong_variable_fails_and_is_named),
        cmocka_unit_test(a_call_overrides_the_environment),
        cmocka_unit_test(wrong_settings_change_nothing),
        cmocka_unit_test(null_restores_the_defaults),
        cmocka_unit_test(expect_prints_the_problem_and_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
