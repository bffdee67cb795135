/* An ONNX model as a program. */
#ifndef ISO_ONNX_LOWER_SOURCE_H
#define ISO_ONNX_LOWER_SOURCE_H

#include "graph/trace.h"
#include "onnx/model.h"

/* Takes over what the model holds, and gives a program that lowers it or has its problem. */
iso_program *iso_onnx_program(onnx_model *m, const iso_program_options *options);
/* The model that a program lowers, or NULL if it was compiled from a function. */
const onnx_model *iso_onnx_model_of(const iso_program *program);

/* Lowers the whole of a program's model into the trace of something else, and puts its outputs in
 * the store. `given` has a tensor for each value that is an input or a constant. */
iso_problem *iso_onnx_inline(const iso_program *program, trace *t, iso_tensor *const *given,
                             iso_weights *outputs);

#endif
