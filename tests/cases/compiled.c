/* Every case gives its answer as a program too, whichever of its inputs is the program's, and the
 * same bits once that is saved and loaded. Given a folder, it leaves each saved program there with
 * its input and output, for other runtimes to check. */
#include "evaluate.h"
#include "judge.h"
#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

typedef struct model {
    const term *expression, *input;
    iso_tensor *x;
} model;

static iso_tensor *substitute(const term *expression, iso_tensor *t, void *user) {
    model *m = user;
    if (expression != m->input) return t;
    iso_free(t);
    return m->x;
}

static iso_tensor *run_model(iso_weights *w, iso_tensor *x, void *user) {
    (void)w;
    model *m = user;
    m->x = x;
    return evaluate(m->expression, substitute, m);
}

static const char *folder;

/* Thousands of saves would spend their time syncing. */
static void leave_file(int number, int line, const char *extension, iso_bytes bytes) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%d-line%d.%s", folder, number, line, extension);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
}

static void leave_in_folder(int line, iso_bytes program, const iso_tensor *x, const iso_tensor *y) {
    static int count;
    iso_weights *tensors = iso_new_weights();
    iso_put(tensors, "input", iso_copy(x));
    iso_put(tensors, "output", iso_copy(y));
    iso_bytes archive;
    assert_null(iso_encode_weights(tensors, ISO_NPZ, &archive));
    leave_file(++count, line, "onnx", program);
    leave_file(count, line, "npz", archive);
    iso_bytes_free(archive);
    iso_weights_free(tensors);
}

static bool survives_saving(const table_case *c, const iso_program *program, const iso_tensor *x,
                            const iso_tensor *y, const iso_program_options *options) {
    iso_bytes file;
    iso_problem *problem = iso_encode_program(program, &file);
    if (problem) {
        bool right = strstr(iso_describe(problem), "own function") ||
                     complain(c, "%s", iso_describe(problem));
        iso_problem_free(problem);
        return right;
    }
    iso_program *loaded = iso_decode_program(file.data, file.size, options);
    iso_tensor *again = iso_program_run(loaded, iso_copy(x));
    bool right = iso_check(again)
                     ? complain(c, "saved: %s", iso_describe(iso_check(again)))
                     : hash_of(again) == hash_of(y) || complain(c, "saved: other bits");
    right = judge(c, again) && right;
    if (folder) leave_in_folder(c->line, file, x, y);
    iso_program_free(loaded);
    iso_bytes_free(file);
    return right;
}

static bool holds_with_input(const table_case *c, const term *input) {
    model m = {&c->expression, input, NULL};
    iso_tensor *x = evaluate(input, NULL, NULL);
    if (iso_check(x)) { /* nothing can be traced on it */
        iso_free(x);
        return true;
    }
    iso_weights *w = iso_new_weights();
    /* The table's answers are often exact, and Winograd's are not. */
    iso_program_options options = {.no_winograd = true};
    iso_program *program = iso_compile(run_model, w, iso_copy(x), &m, &options);
    iso_tensor *y = iso_program_run(program, iso_copy(x));
    bool right = iso_check(y) || survives_saving(c, program, x, y, &options);
    right = judge(c, y) && right;
    iso_free(x);
    iso_program_free(program);
    iso_weights_free(w);
    return right;
}

/* Tries each call within `t` that has no calls within itself. Returns how many there are. */
static int try_inputs(const table_case *c, const term *t, bool *right) {
    int found = 0;
    for (int i = 0; i < t->count; i++) found += try_inputs(c, &t->parts[i], right);
    if (found || t->bracket != '(') return found;
    *right = *right && holds_with_input(c, t);
    return 1;
}

static bool holds_compiled(const table_case *c) {
    /* These read values, take no tensor, or give a shape that depends on values. */
    static const char *const untraceable[] = {
        "item", "read_flat", "to_image", "from_image", "image_placement", "non_max_suppression"};
    for (size_t i = 0; i < sizeof untraceable / sizeof *untraceable; i++)
        if (is_named(&c->expression, untraceable[i])) return true;
    bool right = true;
    /* A mask decides its result's shape, so it cannot be the program's input. */
    const bool has_mask = is_named(&c->expression, "boolean_mask");
    try_inputs(c, has_mask ? &c->expression.parts[0] : &c->expression, &right);
    return right;
}

static void as_a_program(void **state) {
    (void)state;
    check_every_case(holds_compiled);
}

int main(int argc, char **argv) {
    folder = argc > 1 ? argv[1] : NULL;
    const struct CMUnitTest tests[] = {cmocka_unit_test(as_a_program)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
