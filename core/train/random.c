/* Seeded numbers, for initialising and shuffling. */
#include "ops/random/random.h"
#include "ops/operation.h"

#include <isotensor.h>
#include <math.h>

/* Each function has a stream of its own, so one seed may serve them all. */
enum { OF_UNIFORM = 1, OF_NORMAL, OF_INTEGERS, OF_PERMUTATION };
/* A uniform draw holds this many random bits, so three make a word. */
enum { DRAWN_BITS = 23, DRAWS_PER_WORD = 3 };

static iso_tensor *draw(const char *name, uint64_t seed, int stream, iso_dims shape) {
    iso_problem *problem = iso_check_shape(name, shape, ISO_F32);
    if (problem) return iso_failed(problem);
    const int64_t state[] = {(int64_t)seed, -1}; /* no step of training has this counter */
    return iso_draw(iso_from_list_i64(ISO_DIMS(2), state, COUNT_OF(state)), (uint64_t)stream,
                    stream == OF_NORMAL ? NORMAL : UNIFORM, shape);
}

static iso_tensor *refuse(const char *message) {
    return iso_failed(iso_problem_new(ISO_INVALID_ARGUMENT, "%s", message));
}

iso_tensor *iso_random_uniform(iso_dims shape, float low, float high, uint64_t seed) {
    if (!(low <= high) || !isfinite(high - low))
        return refuse("random_uniform: low and high must be finite, and in order");
    iso_tensor *t = iso_mul_scalar(draw("random_uniform", seed, OF_UNIFORM, shape), high - low);
    return iso_clamp(iso_add_scalar(t, low), low, high);
}

iso_tensor *iso_random_normal(iso_dims shape, float mean, float deviation, uint64_t seed) {
    if (!isfinite(mean) || !isfinite(deviation) || deviation < 0)
        return refuse(
            "random_normal: the mean must be finite, and the deviation finite and 0 or more");
    return iso_add_scalar(iso_mul_scalar(draw("random_normal", seed, OF_NORMAL, shape), deviation),
                          mean);
}

/* An i64 tensor of the shape, whose elements are 64 random bits each. */
static iso_tensor *draw_words(const char *name, uint64_t seed, int stream, iso_dims shape) {
    iso_tensor *words = iso_new_tensor(name, shape, ISO_I64);
    const int64_t count = iso_count(words);
    iso_tensor *draws = draw(name, seed, stream, ISO_DIMS(count, DRAWS_PER_WORD));
    if (iso_check(draws)) return iso_abandon(ISO_TENSORS(words, draws), NULL);
    const float *next = draws->data;
    for (int64_t i = 0; i < count; i++) {
        uint64_t word = 0;
        for (int part = 0; part < DRAWS_PER_WORD; part++)
            word = word << DRAWN_BITS | (uint64_t)(*next++ * (1 << DRAWN_BITS));
        ((uint64_t *)words->data)[i] = word;
    }
    iso_free(draws);
    return words;
}

iso_tensor *iso_random_integers(iso_dims shape, int64_t low, int64_t high, uint64_t seed) {
    if (low >= high) return refuse("random_integers: low must be below high");
    iso_tensor *t = draw_words("random_integers", seed, OF_INTEGERS, shape);
    uint64_t *words = t->data;
    for (int64_t i = iso_count(t); i--;)
        words[i] = (uint64_t)low + words[i] % ((uint64_t)high - (uint64_t)low);
    return t;
}

/* Fisher and Yates's shuffle, inside out: each number takes a place among those so far. */
iso_tensor *iso_random_permutation(int64_t count, uint64_t seed) {
    iso_tensor *t = draw_words("random_permutation", seed, OF_PERMUTATION, ISO_DIMS(count));
    uint64_t *order = t->data;
    for (uint64_t i = 0, end = (uint64_t)iso_count(t); i < end; i++) {
        const uint64_t place = order[i] % (i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    return t;
}
