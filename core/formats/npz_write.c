/* Members are stored, as numpy.savez stores them. Sizes and offsets are always in zip64 form, so
 * that archives above 4 GB take the same path as all others. */
#include "formats/archive.h"

#include "formats/crc.h"
#include "formats/file_limits.h"
#include "formats/npy.h"
#include "formats/zip.h"
#include "runtime/integers.h"

#include <stdlib.h>
#include <string.h>

static const char SUFFIX[] = ".npy";
enum { ZIP64_VERSION = 45, UTF8_FLAG = 1 << 11, FIRST_DAY_OF_1980 = 1 << 5 | 1 };

typedef struct written_member {
    const char *name;
    uint64_t crc, size, offset;
} written_member;

typedef struct field {
    uint64_t value;
    int size;
} field;

#define WRITE_FIELDS(w, ...)                                                                       \
    write_fields(w, (field[]){__VA_ARGS__}, COUNT_OF(((field[]){__VA_ARGS__})))

static void write_fields(writer *w, const field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) iso_write_little_endian(w, fields[i].value, fields[i].size);
}

/* A local header, or with a few more fields an entry of the directory. */
static void write_member_header(writer *w, const written_member *m, bool in_directory) {
    uint64_t wide_bytes = in_directory ? 24 : 16, name_size = strlen(m->name) + strlen(SUFFIX);
    iso_fail_writer(w, check_file_limit("the length of a member's name", name_size, UINT16_MAX));
    if (in_directory)
        WRITE_FIELDS(w, {DIRECTORY_ENTRY, 4}, {ZIP64_VERSION, 2});
    else
        WRITE_FIELDS(w, {LOCAL_HEADER, 4});
    WRITE_FIELDS(w, {ZIP64_VERSION, 2}, {UTF8_FLAG, 2}, {0 /* stored */, 2}, {0 /* midnight */, 2},
                 {FIRST_DAY_OF_1980, 2}, {m->crc, 4}, {UINT64_MAX /* both sizes */, 8},
                 {name_size, 2}, {4 + wide_bytes, 2});
    if (in_directory)
        WRITE_FIELDS(w, {0 /* comment and disk */, 4}, {0 /* attributes */, 6},
                     {UINT32_MAX /* offset */, 4});
    iso_write_text(w, "%s%s", m->name, SUFFIX);
    WRITE_FIELDS(w, {ZIP64_EXTRA, 2}, {wide_bytes, 2}, {m->size, 8}, {m->size, 8});
    if (in_directory) WRITE_FIELDS(w, {m->offset, 8});
}

static void write_directory(writer *w, const written_member *members, size_t count) {
    uint64_t start = (uint64_t)w->size;
    for (size_t i = 0; i < count; i++) write_member_header(w, &members[i], true);
    uint64_t end = (uint64_t)w->size;
    iso_fail_writer(w, check_file_limit("the zip directory's size", end - start, MAX_INDEX_BYTES));
    /* NumPy knows an empty archive only if the plain end record comes first. */
    if (count > 0) {
        WRITE_FIELDS(w, {ZIP64_END, 4}, {ZIP64_END_BYTES - 12, 8}, {ZIP64_VERSION, 2},
                     {ZIP64_VERSION, 2}, {0 /* disks */, 8}, {count, 8}, {count, 8},
                     {end - start, 8}, {start, 8});
        WRITE_FIELDS(w, {ZIP64_LOCATOR, 4}, {0 /* disk */, 4}, {end, 8}, {1 /* disks */, 4});
    }
    uint64_t short_count = count < UINT16_MAX ? count : UINT16_MAX;
    WRITE_FIELDS(w, {DIRECTORY_END, 4}, {0 /* disks */, 4}, {short_count, 2}, {short_count, 2},
                 {end - start, 4}, {start < UINT32_MAX ? start : UINT32_MAX, 4},
                 {0 /* comment */, 2});
}

static void write_archive(writer *w, const iso_weights *store, written_member *members, crc *sum) {
    const char *name;
    const iso_tensor *t;
    size_t count = 0;
    for (size_t cursor = 0; !w->problem && iso_next_weight(store, &cursor, &name, &t); count++) {
        sum->value = 0;
        writer measured = {.crc = w->target == COUNTING ? NULL : sum};
        iso_write_npy(&measured, t);
        iso_fail_writer(w, measured.problem);
        members[count] =
            (written_member){name, sum->value, (uint64_t)measured.size, (uint64_t)w->size};
        write_member_header(w, &members[count], false);
        iso_write_npy(w, t);
    }
    write_directory(w, members, count);
}

void iso_write_npz(writer *w, const void *subject) {
    written_member *members = calloc(iso_weight_names(subject, NULL, 0) + 1, sizeof *members);
    crc *sum = iso_crc_new();
    if (members && sum)
        write_archive(w, subject, members, sum);
    else
        iso_fail_writer(w, iso_out_of_memory("writing"));
    free(members);
    free(sum);
}
