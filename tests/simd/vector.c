/* The vector layer of every back end, against plain C. */

#include "harness.h"
#include "properties/naive.h"

static void check_lanes(const probe *p, const float *as, const float *bs, const float *cs) {
    bool fused = p->set->fused;
    float actual[LANE_OPERATION_COUNT][MOST_LANES];
    for (int operation = 0; operation < LANE_OPERATION_COUNT; operation++)
        p->apply((lane_operation)operation, actual[operation], as, bs, cs);
    for (int i = 0; i < p->set->lanes; i++) {
        float a = as[i], b = bs[i], c = cs[i];
#define X(name, vector, plain) assert_same(p, #name, a, actual[LANE_##name][i], plain);
        LANE_OPERATIONS(X)
#undef X
    }
}

static void lanes_match_plain_c_on_awkward_values(void **state) {
    (void)state;
    enum { N = AWKWARD_COUNT };
    FOR_EACH_PROBE {
        for (int first = 0; first < N * N * N; first += p->set->lanes) {
            float a[MOST_LANES], b[MOST_LANES], c[MOST_LANES];
            for (int i = 0; i < MOST_LANES; i++) {
                a[i] = AWKWARD[(first + i) % N];
                b[i] = AWKWARD[(first + i) / N % N];
                c[i] = AWKWARD[(first + i) / N / N % N];
            }
            check_lanes(p, a, b, c);
        }
    }
}

static void lanes_match_plain_c_on_random_values(void **state) {
    (void)state;
    uint64_t seed = 1;
    FOR_EACH_PROBE {
        for (int round = 0; round < 1000; round++) {
            float values[3][MOST_LANES];
            for (int i = 0; i < 3 * MOST_LANES; i++)
                values[i % 3][i / 3] =
                    round % 2 ? float_of(random_bits(&seed)) : random_between(&seed, -9, 9);
            check_lanes(p, values[0], values[1], values[2]);
        }
    }
}

static void splats_and_masks_reach_every_lane(void **state) {
    (void)state;
    FOR_EACH_PROBE {
        float lanes[MOST_LANES];
        p->splat(lanes, &(float){2.5f});
        assert_false(p->any_negative(lanes));
        for (int i = 0; i < p->set->lanes; i++) {
            assert_same(p, "splat", 2.5f, lanes[i], 2.5f);
            lanes[i] = -1;
            assert_true(p->any_negative(lanes));
            lanes[i] = NAN;
        }
        assert_false(p->any_negative(lanes));
    }
}

#ifdef _WIN32
#include <windows.h>

static char *before_a_forbidden_page(size_t size) {
    return VirtualAlloc(VirtualAlloc(NULL, 2 * size, MEM_RESERVE, PAGE_NOACCESS), size, MEM_COMMIT,
                        PAGE_READWRITE);
}
#else
#include <sys/mman.h>

static char *before_a_forbidden_page(size_t size) {
    char *pages = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages, size, PROT_READ | PROT_WRITE), 0);
    return pages;
}
#endif

static void partial_vectors_stop_before_a_forbidden_page(void **state) {
    (void)state;
    const size_t page = 1 << 16;
    char *pages = before_a_forbidden_page(page);
    float *end = (float *)(pages + page);
    float source[MOST_LANES], loaded[MOST_LANES];
    for (int i = 0; i < MOST_LANES; i++) source[i] = (float)i + 1;
    FOR_EACH_PROBE {
        for (int n = 0; n <= p->set->lanes; n++) {
            memset(pages, 0xff, page);
            p->store_first(end - n, source, n);
            assert_true(memcmp(end - n, source, (size_t)n * sizeof(float)) == 0 &&
                        isnan(end[-n - 1]));
            p->load_first(loaded, end - n, n);
            for (int i = 0; i < p->set->lanes; i++)
                assert_same(p, "load_first", (float)n, loaded[i], i < n ? source[i] : 0.0f);
        }
        float *evens = end - (2 * p->set->lanes - 1);
        for (int i = 0; evens + i < end; i++) evens[i] = (float)i;
        p->load_evens(loaded, evens);
        for (int i = 0; i < p->set->lanes; i++)
            assert_same(p, "load_evens", (float)i, loaded[i], (float)(2 * i));
    }
}

static void transpose_swaps_rows_and_lanes(void **state) {
    (void)state;
    FOR_EACH_PROBE {
        int n = p->set->lanes;
        float square[MOST_LANES * MOST_LANES];
        for (int i = 0; i < n * n; i++) square[i] = (float)i;
        p->transpose(square);
        for (int row = 0; row < n; row++)
            for (int lane = 0; lane < n; lane++)
                assert_same(p, "transpose", (float)row, square[row * n + lane],
                            (float)(lane * n + row));
    }
}

static void triples_interleave_three_vectors(void **state) {
    (void)state;
    FOR_EACH_PROBE {
        int n = p->set->lanes;
        float from[3 * MOST_LANES], to[3 * MOST_LANES];
        for (int i = 0; i < 3 * n; i++) from[i] = (float)i;
        p->triples(to, from);
        for (int i = 0; i < 3 * n; i++)
            assert_same(p, "triples", (float)i, to[i], from[i % 3 * n + i / 3]);
    }
}

static void the_scalar_sets_are_among_those_probed(void **state) {
    (void)state;
    int scalar_sets = 0;
    FOR_EACH_PROBE { scalar_sets += p->set->lanes == 1; }
    assert_true(scalar_sets == 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scalar_sets_are_among_those_probed),
        cmocka_unit_test(lanes_match_plain_c_on_awkward_values),
        cmocka_unit_test(lanes_match_plain_c_on_random_values),
        cmocka_unit_test(splats_and_masks_reach_every_lane),
        cmocka_unit_test(partial_vectors_stop_before_a_forbidden_page),
        cmocka_unit_test(transpose_swaps_rows_and_lanes),
        cmocka_unit_test(triples_interleave_three_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
