/* Runs an expression of the table through the public API. */
#ifndef ISO_TESTS_CASES_EVALUATE_H
#define ISO_TESTS_CASES_EVALUATE_H

#include "table.h"

#include <isotensor.h>

/* Called for each tensor that an expression makes, and returns the one to go on with. */
typedef iso_tensor *observer(const term *expression, iso_tensor *t, void *user);

/* `observe` may be NULL. Only the library allocates. */
iso_tensor *evaluate(const term *expression, observer *observe, void *user);

#endif
