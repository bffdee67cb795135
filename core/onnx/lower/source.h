/* An ONNX model as a program. */
#ifndef ISO_ONNX_LOWER_SOURCE_H
#define ISO_ONNX_LOWER_SOURCE_H

#include "onnx/model.h"

/* Takes over what the model holds, and gives a program that lowers it or has its problem. */
iso_program *iso_onnx_program(onnx_model *m, const iso_program_options *options);
/* The model that a program lowers, or NULL if it was compiled from a function. */
const onnx_model *iso_onnx_model_of(const iso_program *program);

#endif
