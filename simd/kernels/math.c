#include "kernels/math.h"

#include "kernel_set.h"
#include "math/functions.h"

static inline vec relu6(vec x) { return vec_clamp(x, vec_zero(), vec_splat(6.0f)); }

/* Six times the hard sigmoid. Its users divide by six last, as PyTorch does. */
static inline vec hard_gate(vec x) { return relu6(vec_add(x, vec_splat(3.0f))); }

/* Each function as an expression in x and in the mapping's a and b. */
#define FUNCTIONS(X)                                                                               \
    X(MAP_IDENTITY, x)                                                                             \
    X(MAP_RELU, vec_at_least(x, vec_zero()))                                                       \
    X(MAP_RELU6, relu6(x))                                                                         \
    X(MAP_LEAKY_RELU, vec_select(vec_less(vec_zero(), x), x, vec_mul(x, a)))                       \
    X(MAP_SIGMOID, vec_sigmoid(x))                                                                 \
    X(MAP_SILU, vec_silu(x))                                                                       \
    X(MAP_TANH, vec_tanh(x))                                                                       \
    X(MAP_HARD_SIGMOID, vec_div(hard_gate(x), vec_splat(6.0f)))                                    \
    X(MAP_HARD_SWISH, vec_mul(x, vec_div(hard_gate(x), vec_splat(6.0f))))                          \
    X(MAP_GELU, vec_gelu(x))                                                                       \
    X(MAP_GELU_TANH, vec_gelu_tanh(x))                                                             \
    X(MAP_CLAMP, vec_clamp(x, a, b))                                                               \
    X(MAP_EXP, vec_exp(x))                                                                         \
    X(MAP_LOG, vec_log(x))                                                                         \
    X(MAP_SQRT, vec_sqrt(x))                                                                       \
    X(MAP_NEG, vec_neg(x))                                                                         \
    X(MAP_ABS, vec_abs(x))                                                                         \
    X(MAP_ERF, vec_erf(x))                                                                         \
    X(MAP_SIN, vec_sin(x))                                                                         \
    X(MAP_COS, vec_cos(x))                                                                         \
    X(MAP_FLOOR, vec_floor(x))                                                                     \
    X(MAP_CEIL, vec_ceil(x))                                                                       \
    X(MAP_ROUND, vec_round(x))                                                                     \
    X(MAP_SOFTPLUS, vec_softplus(x))                                                               \
    X(MAP_EXPM1, vec_expm1(x))

/* The same as map, for columns that fill whole vectors. */
typedef void vector_loop(const mapping *m, float *to, ptrdiff_t to_row, const float *from,
                         ptrdiff_t from_row, ptrdiff_t rows, ptrdiff_t columns);

#define X(name, expression)                                                                        \
    static void loop_##name(const mapping *m, float *to, ptrdiff_t to_row, const float *from,      \
                            ptrdiff_t from_row, ptrdiff_t rows, ptrdiff_t columns) {               \
        vec a = vec_splat(m->a), b = vec_splat(m->b);                                              \
        (void)a, (void)b;                                                                          \
        for (ptrdiff_t r = 0; r < rows; r++)                                                       \
            for (ptrdiff_t c = 0; c < columns; c += LANES) {                                       \
                vec x = vec_load(from + r * from_row + c);                                         \
                vec_store(to + r * to_row + c, expression);                                        \
            }                                                                                      \
    }
FUNCTIONS(X)
#undef X

static vector_loop *const LOOPS[] = {
#define X(name, expression) [name] = loop_##name,
    FUNCTIONS(X)
#undef X
};

/* Rows shorter than a vector pass through a buffer, so that each function is compiled only once. */
static void map_tails(const mapping *m, float *to, ptrdiff_t to_row, const float *from,
                      ptrdiff_t from_row, ptrdiff_t rows, ptrdiff_t columns) {
    enum { BATCH = 32 };
    float buffer[BATCH * LANES];
    for (ptrdiff_t first = 0; first < rows; first += BATCH) {
        ptrdiff_t count = rows - first < BATCH ? rows - first : BATCH;
        for (ptrdiff_t r = 0; r < count; r++)
            vec_store(buffer + r * LANES, vec_load_first(from + (first + r) * from_row, columns));
        LOOPS[m->function](m, buffer, 0, buffer, 0, 1, count * LANES);
        for (ptrdiff_t r = 0; r < count; r++)
            vec_store_first(to + (first + r) * to_row, vec_load(buffer + r * LANES), columns);
    }
}

static void map(const mapping *m, float *to, ptrdiff_t to_row, const float *from,
                ptrdiff_t from_row, ptrdiff_t rows, ptrdiff_t columns) {
    if (to_row == columns && from_row == columns) {
        columns *= rows;
        rows = 1;
    }
    ptrdiff_t whole = columns - columns % LANES;
    if (whole > 0) LOOPS[m->function](m, to, to_row, from, from_row, rows, whole);
    if (whole < columns)
        map_tails(m, to + whole, to_row, from + whole, from_row, rows, columns - whole);
}

const math_kernels KERNEL_TABLE(math) = {.map = map};
