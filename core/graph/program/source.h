/* Where a program's graph comes from: a model function, or an ONNX file. */
#ifndef ISO_GRAPH_SOURCE_H
#define ISO_GRAPH_SOURCE_H

#include "graph/graph.h"

#include <isotensor/program.h>

struct trace;

/* A copy of a constant that belongs to the trace. What is computed from it is remembered for the
 * program's other shapes and counts against its memory limit. Give every weight this way. */
iso_tensor *iso_trace_constant(struct trace *trace, const iso_tensor *value);

typedef struct program_source {
    void *self;
    const iso_port *inputs, *outputs; /* lent by `self` */
    size_t input_count, output_count;
    bool takes_any_shape; /* the ports' shapes are only an example's */
    /* Called for each new set of input shapes, with a placeholder per input, which it borrows. Puts
     * in `results` each output and, if some have to wait for values, whatever `finish` will need.
     */
    iso_problem *(*trace)(void *self, struct trace *trace, const iso_tensor *const *inputs,
                          iso_weights *results);
    /* Optional. Called after a run whose results lack an output, by any number of threads at once,
     * to add the missing outputs step by step. Its trace serves only to bound memory. */
    iso_problem *(*finish)(void *self, struct trace *trace, iso_weights *results);
    void (*free)(void *self);
} program_source;

/* Takes the source over, even when it fails. Inputs are checked against their ports before the
 * source sees them: names, types, ranks and every extent that is not -1. */
iso_program *iso_program_new(program_source source, const iso_program_options *options);
/* Uses up the problem. */
iso_program *iso_failed_program(iso_problem *problem);
const program_source *iso_program_source(const iso_program *program);

/* Traces a program whose ports give whole shapes, as a compiled model's do, and gives its graph
 * before any pass, pruned. The caller clears it, whether or not this fails. */
iso_problem *iso_program_graph(const iso_program *program, graph *traced);

#endif
