/* Loads, compiles and runs a model under a memory limit. What loads must also save and load again.
 */
#include "../onnx/sample_inputs.h"
#include "loaded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const iso_program_options options = {.memory_limit = 1 << 20, .max_iterations = 100};
    iso_program *program = iso_decode_program(data, size, &options);
    if (!iso_check_program(program)) {
        iso_weights *inputs = sample_inputs(program, 1 + (int64_t)size % 3);
        iso_weights_free(iso_program_run_named(program, inputs));
        iso_weights_free(inputs);

        iso_bytes saved;
        require(!iso_encode_program(program, &saved));
        iso_program *again = iso_decode_program(saved.data, saved.size, &options);
        require(!iso_check_program(again));
        iso_program_free(again);
        iso_bytes_free(saved);
    }
    iso_program_free(program);
    return 0;
}
