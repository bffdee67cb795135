/* What hosts need of the ONNX reader, beyond the public functions. */
#ifndef ISO_ONNX_INSPECT_H
#define ISO_ONNX_INSPECT_H

#include <isotensor/program.h>

/* For a host that must fetch files before it can open them: the model's external data files,
 * relative to its folder, each followed by a NUL. */
iso_problem *iso_onnx_needs(const char *path, iso_bytes *files);

/* A program that is good only for its ports. *unsupported is why the model cannot run, or NULL.
 * Operators, attributes and types are checked before any weight is read. A model that passes, and
 * has no external data, is then loaded whole and traced. */
iso_program *iso_inspect_onnx(const char *path, iso_problem **unsupported);

#endif
