/* Writing to a file or to bytes in memory. */
#ifndef ISO_FORMATS_WRITER_H
#define ISO_FORMATS_WRITER_H

#include "tensor/problem.h"

#include <isotensor/files.h>

/* After its first failure a writer ignores everything, so an encoder need not check each write. */
typedef struct writer {
    enum { COUNTING, TO_MEMORY, TO_FILE } target; /* (writer){0} only measures */
    iso_problem *problem;
    int64_t size;     /* of all that was written */
    struct crc *crc;  /* if set, it sees every byte */
    int file;         /* the host's handle */
    uint8_t *pending; /* everything, in memory; for a file, what awaits the next flush */
    size_t pending_size, capacity;
} writer;

void iso_write(writer *w, const void *data, size_t size);
void iso_write_text(writer *w, const char *format, ...) PRINTF_LIKE(2);
void iso_write_little_endian(writer *w, uint64_t value, int size);
/* Row-major and little-endian, from any layout, with no whole copy of a large view. `dtype` is
 * the tensor's own, or a wider one. */
void iso_write_values(writer *w, const iso_tensor *t, iso_dtype dtype);
/* Uses up the problem, which may be NULL. The first one stays. */
void iso_fail_writer(writer *w, iso_problem *problem);

typedef void encoder(writer *w, const void *subject);

/* These give the cause of a failure, to which the caller adds its name and the path. */
iso_problem *iso_encode(encoder *encode, const void *subject, iso_bytes *bytes);
/* Fills, syncs and closes a file from iso_host_create. */
iso_problem *iso_fill_file(int file, encoder *encode, const void *subject);

#endif
