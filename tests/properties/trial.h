/* A property draws random operands, works out the answer with a naive loop, and then expects its
 * bits from every back end on 1, 2 and 3 threads, with the operands in a new layout each time:
 *
 *     while (next_engine()) expect_bits(iso_neg(tensor_of(x)), answer);
 */
#ifndef ISO_TESTS_PROPERTIES_TRIAL_H
#define ISO_TESTS_PROPERTIES_TRIAL_H

#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct property {
    void (*trial)(void);
    int seeds; /* the environment variable ISO_MORE_SEEDS multiplies it */
} property;

/* An entry for cmocka's list of tests. */
#define PROPERTY(trial, seeds)                                                                     \
    {                                                                                              \
        #trial, check_property, NULL, NULL, &(property) { trial, seeds }                           \
    }
void check_property(void **state);

/* Both ends included. */
int between(int low, int high);
bool one_in(int count);
/* In one trial of eight: sizes should then reach threads, and the ends of blocks. */
bool is_large_trial(void);
iso_dims random_shape(int least_rank, int most_rank);

/* Row-major values, which last until the trial ends. */
typedef struct array {
    iso_dims shape;
    int64_t count;
    float *at;
} array;

#define FOR_EACH(i, a) for (int64_t i = 0; (i) < (a).count; (i)++)

array zeros(iso_dims shape);
array random_array(iso_dims shape);
/* Now and then with ties, NaN, infinities, signed zeros and subnormals. */
array awkward_array(iso_dims shape);

iso_dims position_of(iso_dims shape, int64_t index);
/* Broadcasts: only the last of the position's coordinates count, and none along an extent of 1. */
float *element(array a, iso_dims position);

/* In the trial's arithmetic. */
float multiply_add(float a, float b, float c);
/* The documented order, for `count` values that lie `step` apart. */
float sum_in_blocks(const float *values, int64_t count, int64_t step);
/* As the scalar back end computes it on one thread. The table of cases checks those values. */
array activated(array a, iso_activation activation);
array mapped(array a, iso_tensor *(*function)(iso_tensor *));
iso_activation random_activation(void);

bool next_engine(void);
/* In a random layout. Half of these keep a second owner, who must see no change. */
iso_tensor *tensor_of(array a);
/* Uses up the result. */
void expect_bits(iso_tensor *result, array answer);

#endif
