/* A host outlives a plug-in whose workers were still looking for work when it was unloaded. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#ifdef _WIN32
#include <windows.h>
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym (void *)GetProcAddress
#define dlclose !FreeLibrary
#else
#include <dlfcn.h>
#endif

static void a_plugin_is_unloaded_after_threaded_work(void **state) {
    (void)state;
    for (int round = 0; round < 20; round++) {
        void *plugin = dlopen(PLUGIN, RTLD_NOW);
        assert_non_null(plugin);
        float (*compute)(void) = (float (*)(void))dlsym(plugin, "compute");
        assert_true(compute() == -1e6f);
        if (round % 2) usleep(5000); /* by now the workers sleep */
        assert_int_equal(dlclose(plugin), 0);
#ifdef __GLIBC__
        assert_null(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD));
#endif
        usleep(5000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_plugin_is_unloaded_after_threaded_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
