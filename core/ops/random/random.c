/* The generator is Philox 4x32-10, from Salmon and others, "Parallel random numbers: as easy as
 * 1, 2, 3" (2011). One block of it gives four elements. */
#include "ops/random/random.h"

#include "ops/series.h"
#include "runtime/parallel.h"

#include <math.h>

enum { BLOCK_WORDS = 4, ROUNDS = 10, ELEMENT_COST = 16 };

typedef struct random_params {
    uint64_t stream;
    int64_t kind, rank, extents[ISO_MAX_RANK];
} random_params;

typedef struct random_block {
    uint32_t words[BLOCK_WORDS];
} random_block;

static random_block philox(uint64_t key, uint64_t counter, uint64_t index) {
    uint32_t a = (uint32_t)index, b = (uint32_t)(index >> 32);
    uint32_t c = (uint32_t)counter, d = (uint32_t)(counter >> 32);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uint64_t first = (uint64_t)a * 0xD2511F53U, second = (uint64_t)c * 0xCD9E8D57U;
        a = (uint32_t)(second >> 32) ^ b ^ ((uint32_t)key + round * 0x9E3779B9U);
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ ((uint32_t)(key >> 32) + round * 0xBB67AE85U);
        d = (uint32_t)first;
    }
    return (random_block){{a, b, c, d}};
}

/* The middle of one of 2^23 equal intervals, which a float holds exactly. */
static float uniform(uint32_t word) { return ((float)(word >> 9) + 0.5f) * 0x1p-23f; }

/* Box and Muller's method. */
static void normal_pair(float *pair, const uint32_t *words) {
    const double radius = sqrt(-2 * iso_series_log((words[0] + 0.5) * 0x1p-32));
    const circle_point direction = iso_point_of_turn(words[1], INT64_C(1) << 32);
    pair[0] = (float)(radius * direction.cosine);
    pair[1] = (float)(radius * direction.sine);
}

static void draw_range(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const call *c = context;
    const random_params *p = c->params;
    const uint64_t *state = c->in[0]->data;
    /* The odd factor sets the streams' keys far apart, where nearby seeds do not reach them. */
    const uint64_t key = state[0] + p->stream * 0x9E3779B97F4A7C15U;
    for (ptrdiff_t first = begin; first < end; first += BLOCK_WORDS) {
        const random_block block = philox(key, state[1], (uint64_t)first / BLOCK_WORDS);
        float normals[BLOCK_WORDS] = {0};
        for (int i = 0; p->kind == NORMAL && i < BLOCK_WORDS; i += 2)
            normal_pair(normals + i, block.words + i);
        for (int i = 0; i < BLOCK_WORDS && first + i < end; i++)
            ((float *)c->out.data)[first + i] =
                p->kind == NORMAL ? normals[i] : uniform(block.words[i]);
    }
}

static iso_problem *random_rule(call *c) {
    const random_params *p = c->params;
    if (c->in[0]->dtype != ISO_I64 || shape_count(&c->in[0]->shape) != 2)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "the state must be two integers");
    c->needs_layout[0] = ROW_MAJOR;
    c->out.shape.rank = (int)p->rank;
    for (int i = 0; i < p->rank; i++) c->out.shape.at[i] = p->extents[i];
    return NULL;
}

static iso_problem *random_compute(const call *c) {
    iso_parallel_ranges(c->threads, shape_count(&c->out.shape), BLOCK_WORDS, ELEMENT_COST,
                        draw_range, (void *)c);
    return NULL;
}

static const operation random_op = {"random", sizeof(random_params), .rule = random_rule,
                                    .compute = random_compute};

iso_tensor *iso_draw(iso_tensor *state, uint64_t stream, distribution kind, iso_dims shape) {
    random_params p = {stream, kind, .rank = shape.rank};
    for (int i = 0; i < shape.rank; i++) p.extents[i] = shape.at[i];
    return iso_operate(&random_op, &p, ISO_TENSORS(state));
}
