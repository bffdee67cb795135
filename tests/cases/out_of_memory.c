/* Fails each allocation of each case in turn. */
#include "evaluate.h"
#include "judge.h"
#include "support/allocations.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static iso_problem *attempt_case(void *context) {
    const table_case *c = context;
    iso_tensor *result = evaluate(&c->expression, NULL, NULL);
    if (iso_problem_code(iso_check(result)) == ISO_OUT_OF_MEMORY)
        return iso_into_storage(result, &(iso_storage){0});
    /* Judging values would allocate, and answers.c does that. */
    bool failed = iso_check(result) != NULL;
    iso_free(result);
    assert_true(failed == is_named(&c->answer, "fails") || complain(c, "has another outcome"));
    return NULL;
}

static bool survives(const table_case *c) {
    fail_each_allocation(attempt_case, (void *)c);
    return true;
}

static void a_problem_comes_back_and_nothing_leaks(void **state) {
    (void)state;
    check_every_case(survives);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_problem_comes_back_and_nothing_leaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
