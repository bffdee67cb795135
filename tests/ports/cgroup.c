/* Each folder in cgroups/ stands for a machine's root, and its name starts with the quota in CPUs,
 * or with 0 for none. tests/js/cpu_quota.test.js reads them too. */
#include "native/linux/cgroup.h"

#include <glob.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void the_smallest_quota_on_the_way_to_the_root_holds(void **state) {
    (void)state;
    glob_t roots;
    assert_int_equal(glob(ISO_ROOT "/tests/ports/cgroups/*", 0, NULL, &roots), 0);
    for (char **root = roots.gl_pathv; *root; root++) {
        const long quota = strtol(strrchr(*root, '/') + 1, NULL, 10);
        assert_int_equal(iso_cgroup_cpus(*root), quota ? quota : INT_MAX);
    }
    globfree(&roots);
    assert_int_equal(iso_cgroup_cpus(ISO_ROOT "/tests/ports/missing"), INT_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_quota_on_the_way_to_the_root_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
