/* The element types that files store, and how they become f32 and i64. */
#ifndef ISO_FORMATS_ELEMENTS_H
#define ISO_FORMATS_ELEMENTS_H

#include "formats/reader.h"

/* A kind and a size in bytes: 2, 4 or 8 for a float, 2 for a bfloat, 1 for a bool. */
typedef struct element_type {
    enum { STORED_FLOAT, STORED_BFLOAT, STORED_SIGNED, STORED_UNSIGNED, STORED_BOOL } kind;
    int size;
    bool big_endian;
} element_type;

/* i64 for integers of 32 and 64 bits, otherwise f32. */
iso_dtype iso_loaded_dtype(element_type type);

/* From bytes at any alignment. `dtype` is iso_loaded_dtype's, or ISO_I64 for any integer or bool.
 * Fails only on a uint64 that does not fit. */
iso_problem *iso_convert_elements(element_type type, const void *from, size_t count,
                                  iso_dtype dtype, void *to);

/* Refuses a shape from a file unless its elements fill exactly the bytes that are present. */
iso_problem *iso_check_stored_size(element_type type, iso_dims shape, int64_t present);

/* Streams all that remains of `s` into a new row-major tensor. The shape is checked, and must fill
 * exactly those bytes, before anything is allocated. */
iso_tensor *iso_read_tensor(stream *s, element_type type, iso_dims shape, iso_dtype dtype);

#endif
