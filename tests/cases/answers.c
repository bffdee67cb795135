/* Every case gives the table's answer, however it is run. */
#include "evaluate.h"
#include "judge.h"
#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool holds_step_by_step(const table_case *c) {
    return judge(c, evaluate(&c->expression, NULL, NULL));
}

static void step_by_step(void **state) {
    (void)state;
    check_every_case(holds_step_by_step);
}

enum { MOST_TENSORS = 64 };

typedef struct owners {
    iso_tensor *copies[MOST_TENSORS];
    uint32_t hashes[MOST_TENSORS];
    int count;
} owners;

static iso_tensor *share(const term *expression, iso_tensor *t, void *user) {
    (void)expression;
    owners *o = user;
    if (iso_check(t)) return t;
    o->copies[o->count] = iso_copy(t);
    o->hashes[o->count++] = hash_of(t);
    return t;
}

static bool holds_when_shared(const table_case *c) {
    owners o = {0};
    bool right = judge(c, evaluate(&c->expression, share, &o));
    for (int i = 0; i < o.count; i++) {
        if (hash_of(o.copies[i]) != o.hashes[i]) right = complain(c, "changed a shared tensor");
        iso_free(o.copies[i]);
    }
    return right;
}

static void operands_with_another_owner_stay_unchanged(void **state) {
    (void)state;
    check_every_case(holds_when_shared);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(step_by_step),
        cmocka_unit_test(operands_with_another_owner_stay_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
