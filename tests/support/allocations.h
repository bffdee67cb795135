/* Failing each allocation in turn. Link the test to iso_failing_allocations. */
#ifndef ISO_TESTS_ALLOCATIONS_H
#define ISO_TESTS_ALLOCATIONS_H

#include <isotensor.h>

/* Does some work, frees all that it made, and gives the problem that it met, or NULL. It should
 * check its own results when there is none. */
typedef iso_problem *attempt(void *context);

/* Runs the attempt once for each allocation that it makes, with only that one failing, and again
 * with all from that one on failing. Each run must leak nothing, and succeed or give
 * ISO_OUT_OF_MEMORY; the last runs undisturbed and must succeed. Returns the number of allocations.
 */
long fail_each_allocation(attempt *run, void *context);

/* The most bytes asked for at once since the last call. */
size_t largest_allocation(void);

#endif
