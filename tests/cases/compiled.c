/* Every case gives its answer as a program too, whichever of its inputs is the program's. */
#include "evaluate.h"
#include "judge.h"

#include <setjmp.h>
#include <stdarg.h>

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

static bool holds_with_input(const table_case *c, const term *input) {
    model m = {&c->expression, input, NULL};
    iso_tensor *x = evaluate(input, NULL, NULL);
    if (iso_check(x)) { /* nothing can be traced on it */
        iso_free(x);
        return true;
    }
    iso_tensor *example = iso_copy(x);
    iso_weights *w = iso_new_weights();
    /* The table's answers are often exact, and Winograd's are not. */
    iso_program_options options = {.no_winograd = true};
    iso_program *program = iso_compile(run_model, w, example, &m, &options);
    bool right = judge(c, iso_program_run(program, x));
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
    try_inputs(c, &c->expression, &right);
    return right;
}

static void as_a_program(void **state) {
    (void)state;
    check_every_case(holds_compiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(as_a_program)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
