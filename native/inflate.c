/* The inflater of platform.h on zlib. */
#include "platform.h"

#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

struct host_inflater {
    z_stream stream;
};

host_inflater *iso_host_inflater_new(void) {
    host_inflater *inflater = calloc(1, sizeof *inflater);
    /* A negative window size means raw deflate. */
    if (inflater && inflateInit2(&inflater->stream, -MAX_WBITS) == Z_OK) return inflater;
    free(inflater);
    return NULL;
}

void iso_host_inflater_feed(host_inflater *inflater, const void *data, size_t size) {
    inflater->stream.next_in = data;
    inflater->stream.avail_in = (uInt)size;
}

ptrdiff_t iso_host_inflate(host_inflater *inflater, void *data, size_t capacity) {
    inflater->stream.next_out = data;
    inflater->stream.avail_out = capacity < INT_MAX ? (uInt)capacity : INT_MAX;
    switch (inflate(&inflater->stream, Z_NO_FLUSH)) {
    case Z_OK:
    case Z_STREAM_END:
    case Z_BUF_ERROR: return inflater->stream.next_out - (Bytef *)data;
    case Z_MEM_ERROR: return INFLATE_NO_MEMORY;
    default: return INFLATE_DAMAGED;
    }
}

void iso_host_inflater_free(host_inflater *inflater) {
    (void)inflateEnd(&inflater->stream);
    free(inflater);
}
