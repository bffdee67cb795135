/* Compares results with the table's answers. */
#ifndef ISO_TESTS_CASES_JUDGE_H
#define ISO_TESTS_CASES_JUDGE_H

#include "table.h"

#include <isotensor.h>

/* Prints the case's line and what is wrong, and returns false. */
bool complain(const table_case *c, const char *format, ...) ISO_PRINTF_LIKE(2);

/* Uses up the result, and complains unless it is the case's answer. */
bool judge(const table_case *c, iso_tensor *result);

/* Runs `holds` on each case, and fails the test at the end if any was wrong or leaked. */
void check_every_case(bool (*holds)(const table_case *c));

#endif
