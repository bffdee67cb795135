/* Random graphs, full of the sharing that layouts, fusion, concatenation in place and the arena
 * could get wrong. No pass that changes rounding applies, so every bit must agree. */
#include "models.h"

#include <stdio.h>

enum { GRAPHS = 600, STEPS = 14, OUTPUTS = 2 };

typedef struct builder {
    uint32_t state;
    iso_tensor *values[STEPS + 1]; /* all [N, any C, H, W] */
    int count;
} builder;

static int below(builder *b, int64_t limit) {
    return (int)(scramble(b->state += GOLDEN_RATIO) % (uint32_t)limit);
}

/* Mostly the latest, as in a network, so that there are chains to fuse. */
static iso_tensor *any(builder *b) {
    return iso_copy(b->values[below(b, 2) ? b->count - 1 : below(b, b->count)]);
}

static iso_tensor *convolve(builder *b, iso_tensor *x, int64_t outputs) {
    int64_t channels = iso_dim(x, 1);
    int kernel = 1 + 2 * below(b, 2), pad = kernel / 2;
    iso_conv_options options = {.padding = {pad, pad, pad, pad}};
    options.groups = outputs == channels && !below(b, 3) ? (int)channels : 1;
    options.activation = below(b, 3) ? ISO_IDENTITY : ISO_TANH;
    iso_dims shape = ISO_DIMS(outputs, channels / options.groups, kernel, kernel);
    iso_tensor *bias = below(b, 2) ? seeded(b->state, ISO_DIMS(outputs), 1) : ISO_NO_BIAS;
    return iso_conv2d_with(x, seeded(b->state, shape, 0.2f), bias, &options);
}

static iso_tensor *join(builder *b, iso_tensor *x, iso_tensor *y, int axis) {
    iso_tensor *z = below(b, 2) ? iso_copy(y) : iso_neg(iso_copy(x));
    return iso_concat(ISO_TENSORS(x, y, z), axis);
}

static iso_tensor *next_value(builder *b) {
    iso_tensor *x = any(b), *y;
    iso_dims shape = iso_shape(x);
    int64_t channels = shape.at[1];
    switch (channels > 40 ? 0 : below(b, 13)) {
    case 0: return convolve(b, x, 1 + below(b, 20));
    case 1: return convolve(b, x, channels);
    case 2: return iso_add(convolve(b, any(b), channels), x);
    case 3: return iso_relu(x);
    case 4: return iso_add(x, seeded(b->state, ISO_DIMS(channels, 1, 1), 1));
    case 5:
    case 6: return join(b, x, any(b), 1);
    case 7: return iso_slice(x, 1, channels / 2, channels - channels / 2, 1);
    case 8: return iso_max_pool2d_with(x, 3, 1, 1);
    case 9: y = iso_flip(iso_copy(x), ISO_DIMS(below(b, 4))); return iso_sub(x, y);
    case 10:
        y = iso_linear(iso_copy(x), seeded(b->state, ISO_DIMS(shape.at[3], shape.at[3]), 0.3f),
                       ISO_NO_BIAS);
        return iso_add(y, x);
    case 11:
        x = iso_reshape(iso_abs(x), ISO_DIMS(1, -1));
        y = iso_reshape(iso_tanh(iso_copy(x)), ISO_DIMS(1, -1));
        return iso_reshape(join(b, x, y, 1), ISO_DIMS(shape.at[0], -1, shape.at[2], shape.at[3]));
    default: return iso_avg_pool2d(iso_upsample_nearest(x, 2), 2, 2, 0);
    }
}

static const char *const output_names[OUTPUTS] = {"first", "second"};

static iso_tensor *random_model(iso_weights *w, iso_tensor *x, void *seed) {
    builder b = {scramble(*(uint32_t *)seed), {x}, 1};
    for (int steps = 1 + below(&b, STEPS); steps; steps--) {
        iso_tensor *next = next_value(&b);
        b.values[b.count++] = next;
    }
    for (int i = 0; i < OUTPUTS; i++)
        iso_free(iso_output(w, output_names[i], iso_copy(b.values[below(&b, b.count)])));
    for (int i = 0; i < b.count - 1; i++) iso_free(b.values[i]);
    return b.values[b.count - 1];
}

static void compare(uint32_t seed, const iso_program *program, iso_dims shape) {
    iso_weights *inputs = iso_new_weights(), *kept = iso_new_weights();
    iso_put(inputs, "input", seeded(seed, shape, 1));
    iso_weights *outputs = iso_program_run_named(program, inputs);
    iso_put(kept, "output", iso_run_keeping(random_model, kept, seeded(seed, shape, 1), &seed));
    for (int i = 0; i <= OUTPUTS; i++) {
        const char *name = i < OUTPUTS ? output_names[i] : "output";
        if (take_hash(iso_get(outputs, name)) != take_hash(iso_get(kept, name)))
            fail_msg("graph %u differs in \"%s\"", seed, name);
    }
    assert_int_equal(take_hash(iso_get(inputs, "input")), take_hash(seeded(seed, shape, 1)));
    iso_weights_free(inputs);
    iso_weights_free(outputs);
    iso_weights_free(kept);
}

static void compiled_graphs_match_step_by_step(void **state) {
    (void)state;
    iso_weights *w = iso_new_weights();
    for (uint32_t seed = 0; seed < GRAPHS; seed++) {
        builder b = {.state = seed};
        iso_dims shapes[2];
        for (int i = 0; i < 2; i++) {
            shapes[i] = ISO_DIMS(1, 3, 1, 1);
            for (int axis = 0; axis < 4; axis++)
                shapes[i].at[axis] += axis == 1 ? 0 : below(&b, axis ? 7 : 2);
        }
        iso_program *program = iso_compile(random_model, w, iso_zeros(shapes[0]), &seed,
                                           &(iso_program_options){.no_winograd = true});
        compare(seed, program, shapes[0]);
        compare(seed, program, shapes[1]);
        iso_program_free(program);
    }
    iso_weights_free(w);
    assert_int_equal(iso_memory().tensors + iso_memory().bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(compiled_graphs_match_step_by_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
