/* What hosts need of the ONNX reader, beyond the public functions. */
#ifndef ISO_FORMATS_ONNX_H
#define ISO_FORMATS_ONNX_H

#include <isotensor/program.h>

/* For a host that must fetch files before it can open them: the model's external data files,
 * relative to its folder, each followed by a NUL. */
iso_problem *iso_onnx_needs(const char *path, iso_bytes *files);

/* A program that is good only for its ports: no weights are read. *unsupported is the problem
 * with the model's operators, attributes or types, or NULL. */
iso_program *iso_inspect_onnx(const char *path, iso_problem **unsupported);

#endif
