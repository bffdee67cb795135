/* Stretching a plan to other lengths, which costs a small part of planning anew. The graph stays as
 * the passes left it. A replay of its sketch gives the new params and constants, and only the nodes
 * that those touch have their rules asked again. */
#ifndef ISO_GRAPH_PROGRAM_STRETCH_H
#define ISO_GRAPH_PROGRAM_STRETCH_H

#include "graph/program/plan.h"

/* The caller alone holds the plan. After false, it is good only for freeing. */
bool iso_stretch_plan(plan *p, const program_source *source, constant_cache *cache,
                      const slot *slots);

#endif
