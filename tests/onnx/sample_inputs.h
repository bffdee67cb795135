/* Inputs for a program that nothing else is known about. */
#ifndef ISO_TESTS_ONNX_SAMPLE_INPUTS_H
#define ISO_TESTS_ONNX_SAMPLE_INPUTS_H

#include <isotensor.h>

/* 0, 1, 2, 0, 1, 2, ... in each input's shape, with `extent` wherever that is open. An input that
 * would be large gets a shape that the program refuses. */
static inline iso_weights *sample_inputs(const iso_program *program, int64_t extent) {
    enum { MOST_ELEMENTS = 4096 };
    static float values[MOST_ELEMENTS];
    iso_weights *inputs = iso_new_weights();
    for (size_t i = 0; i < iso_program_input_count(program); i++) {
        const iso_port *port = iso_program_input(program, i);
        iso_dims shape = port->shape.rank < 0 ? ISO_DIMS(extent) : port->shape;
        int64_t count = 1;
        for (int axis = 0; axis < shape.rank; axis++) {
            if (shape.at[axis] < 0) shape.at[axis] = extent;
            if (count && shape.at[axis] > MOST_ELEMENTS / count) shape.at[axis] = 1;
            count *= shape.at[axis];
        }
        for (int64_t k = 0; k < count; k++) values[k] = (float)(k % 3);
        iso_put(inputs, port->name,
                iso_cast(iso_from_list(shape, values, (size_t)count), port->dtype));
    }
    return inputs;
}

#endif
