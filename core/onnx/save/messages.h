/* Writing protobuf as a stream. A message's length comes before it, so everything is written
 * twice: first only to measure each message, then for real. */
#ifndef ISO_ONNX_MESSAGES_H
#define ISO_ONNX_MESSAGES_H

#include "formats/writer.h"
#include "onnx/types.h"

typedef struct messages {
    writer *out;
    bool is_measuring;
    int64_t *lengths; /* in the order in which the messages begin */
    size_t next, capacity;
} messages;

void iso_proto_write(writer *w, void (*put)(messages *to, void *subject), void *subject);

/* Gives what iso_proto_end needs. */
size_t iso_proto_begin(messages *to, int number);
void iso_proto_end(messages *to, size_t message);

void iso_proto_put_integer(messages *to, int number, int64_t value);
void iso_proto_put_float(messages *to, int number, float value);
void iso_proto_put_bytes(messages *to, int number, const char *bytes, size_t size);
void iso_proto_put_text(messages *to, int number, const char *text);
/* Row-major, as raw elements. */
void iso_proto_put_elements(messages *to, int number, const iso_tensor *t);

#endif
