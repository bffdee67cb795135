/* greedy MODEL.onnx FIRST_INPUTS.npz COUNT
 * Prints the likeliest token COUNT times, and feeds it back with the cache, as a user would. */
#include <isotensor.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_input(const iso_program *program, const char *name) {
    for (size_t i = 0; i < iso_program_input_count(program); i++)
        if (strcmp(iso_program_input(program, i)->name, name) == 0) return true;
    return false;
}

/* Whisper computes its encoder's keys and values only in the first run. */
static void feed_back(const iso_program *program, iso_weights *inputs, iso_weights *outputs,
                      bool is_first) {
    for (size_t i = 0; i < iso_program_input_count(program); i++) {
        const char *name = iso_program_input(program, i)->name, *layer = strchr(name, '.');
        if (layer && (is_first || !strstr(layer, "encoder")))
            iso_put(inputs, name, iso_takef(outputs, "present%s", layer));
    }
}

static void put_if_wanted(const iso_program *program, iso_weights *inputs, const char *name,
                          iso_tensor *t) {
    if (has_input(program, name))
        iso_put(inputs, name, iso_cast(t, ISO_I64));
    else
        iso_free(t);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    iso_program *program = iso_load_program(argv[1], NULL);
    iso_weights *inputs = iso_load_weights(argv[2]);
    for (int64_t run = 0, length = 0; run < strtol(argv[3], NULL, 10); run++) {
        iso_weights *outputs = iso_program_run_named(program, inputs);
        iso_tensor *logits = iso_expect(iso_take(outputs, "logits"));
        const int64_t count = iso_dim(logits, 1);
        iso_tensor *token = iso_argmax(iso_slice(logits, 1, count - 1, 1, 1), -1);
        printf("%.0f\n", iso_item_or(token, -1));
        length += count;
        iso_put(inputs, "input_ids", token);
        put_if_wanted(program, inputs, "position_ids", iso_full(ISO_DIMS(1, 1), (float)length));
        put_if_wanted(program, inputs, "cache_position", iso_full(ISO_DIMS(1), (float)length));
        put_if_wanted(program, inputs, "attention_mask", iso_ones(ISO_DIMS(1, length + 1)));
        if (has_input(program, "use_cache_branch"))
            iso_put(inputs, "use_cache_branch", iso_ones(ISO_DIMS(1)));
        feed_back(program, inputs, outputs, run == 0);
        iso_weights_free(outputs);
    }
    iso_weights_free(inputs);
    iso_program_free(program);
    return 0;
}
