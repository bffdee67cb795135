/* Saves and loads on file systems that lack something. The linker's --wrap sends three system
 * calls here. */
#include "files/scratch.h"

#include <errno.h>

static int lock_error, lock_calls, full_sync_error, full_syncs, plain_syncs;

static int outcome(int error) {
    errno = error;
    return error ? -1 : 0;
}

int __wrap_flock(int file, int operation) {
    (void)file, (void)operation;
    lock_calls++;
    return outcome(lock_error);
}

int __wrap_fcntl(int file, int command, ...) {
    (void)file;
    if (command != F_FULLFSYNC) return 0; /* musl's own calls, where it is linked statically */
    full_syncs++;
    return outcome(full_sync_error);
}

int __wrap_fsync(int file) {
    (void)file;
    plain_syncs++;
    return 0;
}

static void save_and_load(const char *path, float value) {
    lock_calls = full_syncs = plain_syncs = 0;
    iso_weights *w = iso_new_weights();
    iso_put(w, "a", scalar(value));
    assert_ok(iso_save_weights(path, w));
    iso_weights *loaded = iso_load_weights(path);
    assert_true(same_weights(w, loaded));
    iso_weights_free(loaded);
    iso_weights_free(w);
}

/* NFS without its lock service, Lustre, some FUSE mounts, and NFS for an exclusive lock. */
static void a_folder_needs_no_locks(void **state) {
    (void)state;
    const int errors[] = {ENOLCK, ENOSYS, EOPNOTSUPP, EBADF};
    for (int i = 0; i < 4; i++) {
        lock_error = errors[i];
        save_and_load("folder", (float)i);
        assert_true(lock_calls > 0);
    }
}

static void a_save_empties_the_drives_cache_where_it_can(void **state) {
    (void)state;
    save_and_load("w.npz", 1);
    assert_true(full_syncs == 2 && plain_syncs == 0); /* the file and its folder */
    full_sync_error = ENOTSUP;
    save_and_load("w.npz", 2);
    assert_int_equal(plain_syncs, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(a_folder_needs_no_locks),
                                       SCRATCH_TEST(a_save_empties_the_drives_cache_where_it_can)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
