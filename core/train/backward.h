/* Differentiating a traced graph, by walking it backwards. */
#ifndef ISO_TRAIN_BACKWARD_H
#define ISO_TRAIN_BACKWARD_H

#include "graph/trace.h"

/* Appends the nodes that give the gradient of node `loss` for each of `count` source nodes, and
 * sets gradients[i]: NULL if sources[i] is NO_NODE, or if the loss does not depend on it. The
 * caller frees them, also after a failure. */
iso_problem *iso_differentiate(trace *t, int loss, const int *sources, size_t count,
                               iso_tensor **gradients);

#endif
