#include "onnx/save/messages.h"

#include "runtime/list.h"
#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>

void iso_proto_write(writer *w, void (*put)(messages *to, void *subject), void *subject) {
    writer counter = {0};
    messages to = {.out = &counter, .is_measuring = true};
    put(&to, subject);
    iso_fail_writer(w, counter.problem);
    if (counter.size > INT32_MAX)
        iso_fail_writer(w, iso_problem_new(ISO_LIMIT_EXCEEDED, "an ONNX file holds at most 2 GiB"));
    if (!w->problem) put(&(messages){.out = w, .lengths = to.lengths}, subject);
    free(to.lengths);
}

static void put_varint(messages *to, uint64_t value) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    iso_write(to->out, bytes, size);
}

static void put_tag(messages *to, int number, wire_type wire) {
    put_varint(to, (uint64_t)number << 3 | wire);
}

size_t iso_proto_begin(messages *to, int number) {
    put_tag(to, number, DELIMITED);
    if (!to->is_measuring)
        put_varint(to, (uint64_t)to->lengths[to->next]);
    else if (iso_reserve((void *)&to->lengths, &to->capacity, to->next + 1, sizeof *to->lengths))
        to->lengths[to->next] = to->out->size;
    else
        iso_fail_writer(to->out, iso_out_of_memory("the graph"));
    return to->next++;
}

void iso_proto_end(messages *to, size_t message) {
    if (!to->is_measuring || to->out->problem) return;
    to->lengths[message] = to->out->size - to->lengths[message];
    put_varint(to, (uint64_t)to->lengths[message]);
}

void iso_proto_put_integer(messages *to, int number, int64_t value) {
    put_tag(to, number, VARINT);
    put_varint(to, (uint64_t)value);
}

void iso_proto_put_float(messages *to, int number, float value) {
    put_tag(to, number, FIXED32);
    iso_write(to->out, &value, sizeof value);
}

void iso_proto_put_bytes(messages *to, int number, const char *bytes, size_t size) {
    put_tag(to, number, DELIMITED);
    put_varint(to, size);
    iso_write(to->out, bytes, size);
}

void iso_proto_put_text(messages *to, int number, const char *text) {
    iso_proto_put_bytes(to, number, text, strlen(text));
}

void iso_proto_put_elements(messages *to, int number, const iso_tensor *t) {
    const size_t message = iso_proto_begin(to, number);
    iso_write_values(to->out, t, t->dtype);
    iso_proto_end(to, message);
}
