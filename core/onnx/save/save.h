/* Saving a program: a compiled one first becomes a model, and any model is written in one way. */
#ifndef ISO_ONNX_SAVE_H
#define ISO_ONNX_SAVE_H

#include "formats/writer.h"
#include "graph/program/source.h"
#include "onnx/model.h"

/* Fills an empty model with a traced graph, which must outlive it. */
void iso_onnx_export(onnx_model *m, const graph *traced, const program_source *ports);

typedef struct saved_model {
    const onnx_model *model;
    const iso_program *program; /* it has the values of the model's weights */
} saved_model;

/* The subject is a saved_model. */
encoder iso_onnx_write;

#endif
