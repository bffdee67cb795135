/* The little that JavaScript needs beyond the public API, which it calls directly. */
#include "tensor/layout.h"
#include "tensor/tensor.h"

#include <assert.h>
#include <isotensor.h>

/* The code in bindings/ reads and writes these by offset. */
#define FIELD_AT(type, field, offset) static_assert(offsetof(type, field) == (offset), #field)
#define SIZE_IS(type, size) static_assert(sizeof(type) == (size), #type)

SIZE_IS(iso_dims, 72);
FIELD_AT(iso_dims, at, 8);
SIZE_IS(iso_tensors, 8);
SIZE_IS(iso_activation, 8);
SIZE_IS(iso_conv_options, 88);
FIELD_AT(iso_conv_options, activation, 44);
SIZE_IS(iso_image, 16);
SIZE_IS(iso_image_options, 80);
FIELD_AT(iso_image_options, fill, 36);
SIZE_IS(iso_settings, 80);
SIZE_IS(iso_storage, 20);
SIZE_IS(iso_program_options, 80);
FIELD_AT(iso_program_options, no_winograd, 8);
FIELD_AT(iso_port, shape, 8);
FIELD_AT(iso_port, dim_names, 80);
FIELD_AT(iso_node_time, shape, 8);
FIELD_AT(iso_node_time, milliseconds, 80);
FIELD_AT(iso_node_time, flops, 88);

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
