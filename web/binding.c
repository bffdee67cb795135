/* The little that JavaScript needs beyond the public API, which it calls directly. */
#include "tensor/layout.h"
#include "tensor/tensor.h"

#include <isotensor.h>

/* Imports, which find a JavaScript function by the number in `user`. */
float iso_web_call_function(float value, void *user);
float iso_web_call_indexed(int64_t index, float value, void *user);
iso_tensor *iso_web_call_model(iso_weights *w, iso_tensor *x, void *user);
void iso_web_call_reporter(const iso_node_time *node, void *user);

iso_function iso_web_function(void) { return iso_web_call_function; }
iso_indexed_function iso_web_indexed(void) { return iso_web_call_indexed; }
iso_model iso_web_model(void) { return iso_web_call_model; }
iso_node_reporter iso_web_reporter(void) { return iso_web_call_reporter; }

/* The values where they lie, if they are in row-major order there; else NULL. */
const void *iso_web_values(const iso_tensor *t) {
    return t->buffer && iso_has_layout(t, ROW_MAJOR) ? t->data : NULL;
}
