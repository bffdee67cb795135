#include "formats/writer.h"

#include "formats/crc.h"
#include "formats/reader.h"
#include "platform.h"
#include "runtime/integers.h"
#include "runtime/list.h"
#include "tensor/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLUSH_BYTES = 1 << 16, GATHER_BYTES = 1 << 12, MAX_TEXT = 256 };

void iso_fail_writer(writer *w, iso_problem *problem) {
    iso_keep_first_problem(&w->problem, problem);
}

static void write_to_file(writer *w, const void *data, size_t size) {
    if (!w->problem && size) w->problem = iso_host_problem(iso_host_write(w->file, data, size));
}

static void flush(writer *w) {
    write_to_file(w, w->pending, w->pending_size);
    w->pending_size = 0;
}

static void hold(writer *w, const void *data, size_t size) {
    if (size > SIZE_MAX - w->pending_size ||
        !iso_reserve((void *)&w->pending, &w->capacity, w->pending_size + size, 1)) {
        iso_fail_writer(w, iso_out_of_memory("writing"));
        return;
    }
    memcpy(w->pending + w->pending_size, data, size);
    w->pending_size += size;
}

void iso_write(writer *w, const void *data, size_t size) {
    if (w->problem || size == 0) return;
    w->size += (int64_t)size;
    if (w->crc) iso_crc_add(w->crc, data, size);
    if (w->target == COUNTING) return;
    if (w->target == TO_FILE && w->pending_size + size > FLUSH_BYTES) flush(w);
    if (w->target == TO_FILE && size > FLUSH_BYTES)
        write_to_file(w, data, size);
    else
        hold(w, data, size);
}

void iso_write_text(writer *w, const char *format, ...) {
    char brief[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)larger(vsnprintf(brief, sizeof brief, format, arguments), 0);
    va_end(arguments);
    if (length < sizeof brief) {
        iso_write(w, brief, length);
        return;
    }
    char *text = malloc(length + 1);
    if (!text) {
        iso_fail_writer(w, iso_out_of_memory("writing"));
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    iso_write(w, text, length);
    free(text);
}

void iso_write_little_endian(writer *w, uint64_t value, int size) {
    uint8_t bytes[8];
    for (int i = 0; i < 8; i++) bytes[i] = (uint8_t)(value >> 8 * i);
    iso_write(w, bytes, (size_t)size);
}

static void write_row(writer *w, const iso_tensor *t, ptrdiff_t offset, iso_dtype dtype) {
    char gathered[GATHER_BYTES];
    int last = t->shape.rank - 1;
    ptrdiff_t count = last < 0 ? 1 : (ptrdiff_t)t->shape.at[last], size = dtype_size(dtype);
    ptrdiff_t stride = last < 0 ? 0 : t->strides[last];
    for (ptrdiff_t start = 0; start < count; start += GATHER_BYTES / size) {
        ptrdiff_t part = smaller(count - start, GATHER_BYTES / size);
        uint64_t float_mode = iso_host_enter_float_mode();
        iso_convert((element_row){dtype, gathered, 1},
                    (element_row){t->dtype, element_at(t, offset + start * stride), stride}, part);
        iso_host_leave_float_mode(float_mode);
        iso_write(w, gathered, (size_t)(part * size));
    }
}

void iso_write_values(writer *w, const iso_tensor *t, iso_dtype dtype) {
    iso_fail_writer(w, iso_check_values("writing", t));
    if (w->problem || !shape_count(&t->shape)) return;
    if ((t->dtype == dtype && iso_has_layout(t, ROW_MAJOR)) || (w->target == COUNTING && !w->crc)) {
        iso_write(w, t->data, (size_t)shape_count(&t->shape) * (size_t)dtype_size(dtype));
        return;
    }
    int last = t->shape.rank - 1;
    for (ptrdiff_t row = 0; row < iso_extent_product(&t->shape, 0, last) && !w->problem; row++)
        write_row(w, t, iso_offset_of(&t->shape, t->strides, last, row), dtype);
}

void iso_bytes_free(iso_bytes bytes) { free(bytes.data); }

iso_problem *iso_encode(encoder *encode, const void *subject, iso_bytes *bytes) {
    if (!bytes) return iso_problem_new(ISO_INVALID_ARGUMENT, "the place for the bytes is NULL");
    *bytes = (iso_bytes){0};
    /* Measured first, as a buffer that doubles would need up to three times the memory. */
    writer measured = {0};
    encode(&measured, subject);
    if (measured.problem) return measured.problem;
    writer w = {.target = TO_MEMORY, .capacity = (size_t)measured.size};
    if (measured.size < PTRDIFF_MAX) w.pending = malloc(w.capacity + 1);
    if (!w.pending) return iso_out_of_memory("writing");
    encode(&w, subject);
    if (w.problem)
        free(w.pending);
    else
        *bytes = (iso_bytes){w.pending, w.pending_size};
    return w.problem;
}

iso_problem *iso_fill_file(int file, encoder *encode, const void *subject) {
    writer w = {.target = TO_FILE, .file = file};
    encode(&w, subject);
    flush(&w);
    if (!w.problem) w.problem = iso_host_problem(iso_host_sync(file));
    iso_host_close(file);
    free(w.pending);
    return w.problem;
}
