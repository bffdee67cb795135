#include "onnx/model.h"

#include "runtime/list.h"

#include <stdalign.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 16384, MAX_ITEMS = 1 << 24 };

typedef struct chunk {
    struct chunk *next;
    ptrdiff_t free_bytes;
    alignas(int64_t) char bytes[];
} chunk;

void iso_onnx_fail(onnx_model *m, iso_problem *problem) {
    iso_keep_first_problem(&m->problem, problem);
}

void iso_onnx_refuse(onnx_model *m, iso_code code, const char *format, ...) {
    if (m->problem) return;
    va_list arguments;
    va_start(arguments, format);
    m->problem = iso_problem_from_list(code, format, arguments);
    va_end(arguments);
}

static bool has_room(onnx_model *m, bool allocated) {
    if (!allocated) iso_onnx_fail(m, iso_out_of_memory("the graph"));
    return !m->problem;
}

static bool is_within_limit(onnx_model *m, size_t count) {
    if (count >= MAX_ITEMS)
        iso_onnx_refuse(m, ISO_LIMIT_EXCEEDED, "a list or name passes the limit of %d items",
                        MAX_ITEMS);
    return !m->problem;
}

void *iso_onnx_allocate(onnx_model *m, size_t count, size_t size) {
    if (!is_within_limit(m, count)) return NULL;
    const ptrdiff_t bytes = round_up((ptrdiff_t)(count * size), alignof(int64_t));
    if (!m->chunks || m->chunks->free_bytes < bytes) {
        const ptrdiff_t capacity = larger(bytes, CHUNK_BYTES);
        chunk *fresh = calloc(1, sizeof(chunk) + (size_t)capacity);
        if (!fresh) {
            has_room(m, false);
            return NULL;
        }
        fresh->next = m->chunks;
        fresh->free_bytes = capacity;
        m->chunks = fresh;
    }
    m->chunks->free_bytes -= bytes;
    return m->chunks->bytes + m->chunks->free_bytes;
}

static bool grow(onnx_model *m, void *items, size_t *capacity, int count, size_t size) {
    return is_within_limit(m, (size_t)count) &&
           has_room(m, iso_reserve(items, capacity, (size_t)count + 1, size));
}

int iso_onnx_add_value(onnx_model *m, iso_dtype type, iso_tensor *constant) {
    if (constant) iso_onnx_fail(m, iso_problem_copy(iso_check(constant)));
    if (!grow(m, (void *)&m->values, &m->value_capacity, m->value_count, sizeof *m->values)) {
        iso_free(constant);
        return NO_VALUE;
    }
    m->values[m->value_count] =
        (onnx_value){.type = type, .input_port = NO_PORT, .constant = constant};
    return m->value_count++;
}

static void note_uses(onnx_model *m, const int *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i] != NO_VALUE) m->values[values[i]].last_use = m->node_count;
}

void iso_onnx_add_node(onnx_model *m, onnx_node n) {
    if (!grow(m, (void *)&m->nodes, &m->node_capacity, m->node_count, sizeof *m->nodes)) return;
    note_uses(m, n.inputs, n.input_count);
    note_uses(m, n.outputs, n.output_count);
    m->nodes[m->node_count++] = n;
}

void iso_onnx_clear(onnx_model *m) {
    for (int i = 0; i < m->value_count; i++) iso_free(m->values[i].constant);
    while (m->chunks) {
        chunk *next = m->chunks->next;
        free(m->chunks);
        m->chunks = next;
    }
    free(m->values);
    free(m->nodes);
    iso_problem_free(m->problem);
}
