#include "onnx/load/protobuf.h"

static void refuse(decoder *d, int64_t at, const char *fault) {
    if (!*d->problem)
        *d->problem = iso_problem_new(ISO_BAD_FORMAT, "truncated or damaged: at byte %lld, %s",
                                      (long long)at, fault);
}

static void move_window(decoder *d, int64_t at) {
    const int64_t left = d->source->size - at;
    const size_t size = left < (int64_t)sizeof d->window ? (size_t)left : sizeof d->window;
    d->held = (span){at, at + (int64_t)size};
    if (!*d->problem) *d->problem = iso_read_at(d->source, at, d->window, size);
}

static inline uint8_t take_byte(decoder *d, span *s) {
    if (s->at >= s->end) {
        refuse(d, s->at, "a message ends inside a number");
        return 0;
    }
    if (s->at < d->held.at || s->at >= d->held.end) move_window(d, s->at);
    return d->window[s->at++ - d->held.at];
}

static uint64_t take_number(decoder *d, span *s, wire_type wire) {
    uint64_t value = 0;
    if (wire == FIXED32 || wire == FIXED64) {
        for (int shift = 0; shift < (wire == FIXED32 ? 32 : 64); shift += 8)
            value |= (uint64_t)take_byte(d, s) << shift;
        return value;
    }
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = take_byte(d, s);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return value;
    }
    refuse(d, s->at, "a number is too long");
    return 0;
}

static field take_field(decoder *d, span *s) {
    const int64_t start = s->at;
    const uint64_t tag = take_number(d, s, VARINT);
    const unsigned wire = tag & 7;
    if (tag < 8 || tag > UINT32_MAX || (wire > DELIMITED && wire != FIXED32)) {
        refuse(d, start, "there is no protobuf field");
        return (field){0};
    }
    field f = {.number = (int)(tag >> 3), .wire = (wire_type)wire};
    const uint64_t value = take_number(d, s, f.wire);
    if (f.wire != DELIMITED) {
        f.value = value;
    } else if (value > (uint64_t)span_size(*s)) {
        refuse(d, start, "a field is longer than what holds it");
    } else {
        f.bytes = (span){s->at, s->at + (int64_t)value};
        s->at = f.bytes.end;
    }
    return f;
}

bool iso_proto_next(decoder *d, span *rest, int number, field *found) {
    while (rest->at < rest->end && !*d->problem) {
        const field f = take_field(d, rest);
        if (f.number == number && !*d->problem) {
            *found = f;
            return true;
        }
    }
    return false;
}

field iso_proto_last(decoder *d, span message, int number) {
    field last = {0};
    EACH_FIELD(f, d, message, number) last = f;
    return last;
}

size_t iso_proto_count(decoder *d, span message, int number) {
    size_t count = 0;
    EACH_FIELD(f, d, message, number) count++;
    return count;
}

void iso_proto_copy(decoder *d, span bytes, char *to) {
    while (bytes.at < bytes.end) *to++ = (char)take_byte(d, &bytes);
}

bool iso_proto_next_number(decoder *d, numbers *list, uint64_t *value) {
    while (span_size(list->packed) == 0) {
        field f;
        if (!iso_proto_next(d, &list->rest, list->number, &f)) return false;
        if (f.wire == list->wire) {
            *value = f.value;
            return true;
        }
        if (f.wire != DELIMITED) refuse(d, list->rest.at, "a list holds the wrong kind of number");
        list->packed = f.bytes;
    }
    *value = take_number(d, &list->packed, list->wire);
    return !*d->problem;
}

int64_t iso_proto_count_numbers(decoder *d, numbers list) {
    int64_t count = 0;
    for (uint64_t value = 0; iso_proto_next_number(d, &list, &value);) count++;
    return count;
}
