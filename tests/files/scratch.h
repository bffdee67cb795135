/* What the C tests of stores and files share. */
#ifndef ISO_TESTS_SCRATCH_H
#define ISO_TESTS_SCRATCH_H

#include <isotensor.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* The test runs in an empty folder of its own, and must leave no tensor alive. */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

void write_file(const char *path, const void *data, size_t size);
/* Free it with iso_bytes_free. */
iso_bytes read_file(const char *path);
/* Hidden ones included. */
int count_entries(const char *folder);

/* These two use up the problem. */
void assert_ok(iso_problem *problem);
void assert_problem(iso_problem *problem, iso_code code, const char *text);
/* These two use up the tensor. */
void assert_failed(iso_tensor *t, iso_code code, const char *text);
float item_of(iso_tensor *t);

iso_tensor *scalar(float value);
/* Whether both are sound, and hold the same names in order, with the same shapes and bits. */
bool same_weights(const iso_weights *a, const iso_weights *b);

#endif
