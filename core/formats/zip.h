/* Reading zip archives, after PKWARE's APPNOTE.TXT. */
#ifndef ISO_FORMATS_ZIP_H
#define ISO_FORMATS_ZIP_H

#include "formats/reader.h"

/* Each record's signature, and its size without names, extra fields and comments. */
enum {
    LOCAL_HEADER = 0x04034B50,
    LOCAL_HEADER_BYTES = 30,
    DIRECTORY_ENTRY = 0x02014B50,
    DIRECTORY_ENTRY_BYTES = 46,
    DIRECTORY_END = 0x06054B50,
    DIRECTORY_END_BYTES = 22,
    ZIP64_END = 0x06064B50,
    ZIP64_END_BYTES = 56,
    ZIP64_LOCATOR = 0x07064B50,
    ZIP64_LOCATOR_BYTES = 20,
};
/* The extra field that holds the sizes and offsets whose own fields have all bits set. */
enum { ZIP64_EXTRA = 1 };

typedef struct zip_member {
    char *name;
    int flags, method;
    uint32_t crc;
    int64_t size, packed_size, header_offset;
} zip_member;

typedef struct zip_archive {
    const reader *source;
    zip_member *members;
    size_t count;
    char *directory; /* holds the names */
    struct crc *crc;
    bool lacks_checksums; /* for its user to set */
} zip_archive;

/* Close it, whether or not this fails. */
iso_problem *iso_open_zip(const reader *r, zip_archive *zip);
void iso_close_zip(zip_archive *zip);

/* A member's contents. An archive has one open at a time. */
typedef struct zip_stream {
    stream contents, packed;
    struct crc *crc; /* NULL if there is no checksum to verify */
    uint32_t expected_crc;
    struct host_inflater *inflater;
    uint8_t *input;
} zip_stream;

/* Close it, whether or not this fails. Pulling the last byte verifies the checksum. */
iso_problem *iso_open_member(const zip_archive *zip, const zip_member *member, zip_stream *s);
void iso_close_member(zip_stream *s);

#endif
