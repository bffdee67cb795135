/* Reading protobuf in place, through a small window on the file. A message is only a span, so
 * skipping a tensor costs nothing. After a failure every message seems empty. */
#ifndef ISO_ONNX_PROTOBUF_H
#define ISO_ONNX_PROTOBUF_H

#include "formats/reader.h"
#include "onnx/schema.h"

typedef struct span {
    int64_t at, end;
} span;

static inline int64_t span_size(span s) { return s.end - s.at; }

typedef struct decoder {
    const reader *source;
    iso_problem **problem; /* where the first failure goes */
    span held;
    uint8_t window[4096];
} decoder;

/* All zero for one that is absent, which is also protobuf's default. */
typedef struct field {
    int number;
    wire_type wire;
    uint64_t value; /* unless it is DELIMITED */
    span bytes;     /* if it is */
} field;

/* Moves the start of `rest` past its next field of that number. False if there is none. */
bool iso_proto_next(decoder *d, span *rest, int number, field *found);
field iso_proto_last(decoder *d, span message, int number);
size_t iso_proto_count(decoder *d, span message, int number);
void iso_proto_copy(decoder *d, span bytes, char *to);

#define EACH_FIELD(name, d, message, number)                                                       \
    for (field name = {0}, name##_rest = {.bytes = (message)};                                     \
         iso_proto_next(d, &name##_rest.bytes, number, &(name));)

/* The numbers of a repeated field, packed or not. */
typedef struct numbers {
    span rest;
    int number;
    wire_type wire; /* of one of them */
    span packed;
} numbers;

static inline numbers numbers_of(span message, int number, wire_type wire) {
    return (numbers){.rest = message, .number = number, .wire = wire};
}
bool iso_proto_next_number(decoder *d, numbers *list, uint64_t *value);
int64_t iso_proto_count_numbers(decoder *d, numbers list);

#endif
