#include "files/scratch.h"

#include "model/store.h"
#include "platform.h"
#include "tensor/problem.h"

#include <dirent.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>

/* There fopen takes a path in the old code page. */
static FILE *open_utf8(const char *path, const wchar_t *mode) {
    wchar_t wide[MAX_PATH];
    return MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, MAX_PATH) ? _wfopen(wide, mode) : NULL;
}
#define fopen(path, mode) open_utf8(path, L##mode)
#endif

static char scratch[4096];

int enter_scratch(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/isotensor-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int leave_scratch(void **state) {
    (void)state;
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(iso_host_remove(scratch), 0);
    assert_int_equal(iso_memory().tensors, 0);
    return 0;
}

void write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

iso_bytes read_file(const char *path) {
    enum { CAPACITY = 1 << 16 };
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    iso_bytes bytes = {.data = malloc(CAPACITY)};
    bytes.size = fread(bytes.data, 1, CAPACITY, file);
    assert_true(feof(file));
    assert_int_equal(fclose(file), 0);
    return bytes;
}

int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    assert_non_null(listing);
    int count = -2; /* "." and ".." */
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

void assert_ok(iso_problem *problem) {
    if (problem) fail_msg("%s", iso_describe(problem));
}

void assert_problem(iso_problem *problem, iso_code code, const char *text) {
    if (iso_problem_code(problem) != code || !strstr(iso_describe(problem), text))
        fail_msg("wanted code %d with '%s', but got %d: %s", code, text, iso_problem_code(problem),
                 iso_describe(problem));
    iso_problem_free(problem);
}

void assert_failed(iso_tensor *t, iso_code code, const char *text) {
    assert_problem(iso_problem_copy(iso_check(t)), code, text);
    iso_free(t);
}

float item_of(iso_tensor *t) {
    float value = 0;
    assert_ok(iso_item(t, &value));
    iso_free(t);
    return value;
}

iso_tensor *scalar(float value) { return iso_from_list(ISO_DIMS(), &value, 1); }

static bool same_tensor(const iso_tensor *a, const iso_tensor *b) {
    iso_bytes left, right;
    assert_ok(iso_encode_npy(a, &left));
    assert_ok(iso_encode_npy(b, &right));
    bool same = left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
    iso_bytes_free(left);
    iso_bytes_free(right);
    return same;
}

bool same_weights(const iso_weights *a, const iso_weights *b) {
    if (iso_check_weights(a) || iso_check_weights(b)) return false;
    const char *a_name, *b_name;
    const iso_tensor *a_tensor, *b_tensor;
    size_t a_cursor = 0, b_cursor = 0;
    while (iso_next_weight(a, &a_cursor, &a_name, &a_tensor))
        if (!iso_next_weight(b, &b_cursor, &b_name, &b_tensor) || strcmp(a_name, b_name) != 0 ||
            !same_tensor(a_tensor, b_tensor))
            return false;
    return !iso_next_weight(b, &b_cursor, &b_name, &b_tensor);
}
