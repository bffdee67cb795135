/* Saving a program: a compiled one first becomes a model, and any model is written in one way. */
#ifndef ISO_ONNX_SAVE_H
#define ISO_ONNX_SAVE_H

#include "formats/writer.h"
#include "onnx/model.h"

/* Fills an empty model with a traced graph, which must outlive it. */
void iso_onnx_export(onnx_model *m, const graph *traced, const iso_port *input);

/* An `encoder` of an onnx_model. */
void iso_onnx_write(writer *w, const void *model);

#endif
