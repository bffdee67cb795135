/* Every back end gives the bits and the texts under recorded/. With --write, this rewrites them. */
#include "evaluate.h"
#include "judge.h"
#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

typedef struct record {
    char text[1 << 20];
    size_t size;
} record;

static record hashes, problems;
static uint32_t hash;
static bool rewriting;

ISO_PRINTF_LIKE(2) static void append(record *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    r->size += (size_t)vsnprintf(r->text + r->size, sizeof r->text - r->size, format, arguments);
    va_end(arguments);
    assert_true(r->size < sizeof r->text);
}

/* One hash covers all the cases of an operation, which stand together. */
static bool record_case(const table_case *c) {
    iso_tensor *result = evaluate(&c->expression, NULL, NULL);
    if (iso_check(result))
        append(&problems, "%s\n", iso_describe(iso_check(result)));
    else
        hash = hash_word(hash, hash_of(result));
    if ((size_t)c->line == the_table().count || !is_named(&c[1].expression, c->expression.word)) {
        append(&hashes, "%08x %s\n", hash, c->expression.word);
        hash = EMPTY_HASH;
    }
    return judge(c, result);
}

static int count_differences(FILE *file, const char *path, const char *text) {
    int differences = 0;
    char line[1024];
    while (fgets(line, sizeof line, file)) {
        int length = (int)strcspn(text, "\n");
        if (strncmp(text, line, strlen(line)) != 0 && differences++ < 10)
            fprintf(stderr, "%s has %s  but the result is %.*s\n", path, line, length, text);
        text += length + (text[length] == '\n');
    }
    return differences + (*text != '\0');
}

static int settle(record *r, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/cases/recorded/%s.txt", ISO_ROOT, name);
    FILE *file = fopen(path, rewriting ? "w" : "r");
    assert_non_null(file);
    int faults = rewriting ? fputs(r->text, file) < 0 : count_differences(file, path, r->text);
    fclose(file);
    r->size = 0;
    return faults;
}

static void every_backend_gives_what_is_recorded(void **state) {
    (void)state;
    int faults = 0;
    for (int backend = 0; use_backend(backend, 1 + backend % 3); backend++) {
        print_message("%s, %s, threads: %d\n", iso_backend(), iso_arithmetic(), iso_threads());
        hash = EMPTY_HASH;
        check_every_case(record_case);
        faults += settle(&hashes, iso_arithmetic()) + settle(&problems, "problems");
    }
    if (faults) fail_msg("If the change is meant, run: make record");
}

int main(int argc, char **argv) {
    rewriting = argc == 2 && strcmp(argv[1], "--write") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_backend_gives_what_is_recorded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
