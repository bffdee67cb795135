/* The CRC-32 of zip archives. */
#ifndef ISO_FORMATS_CRC_H
#define ISO_FORMATS_CRC_H

#include <stddef.h>
#include <stdint.h>

enum { CRC_STEP = 16 };

typedef struct crc {
    uint32_t value;                 /* of the bytes so far; set it to 0 to start again */
    uint32_t tables[CRC_STEP][256]; /* [n][b]: the effect of byte b when n more bytes follow */
} crc;

/* For the caller to free; NULL when memory is short. */
crc *iso_crc_new(void);
void iso_crc_add(crc *c, const void *data, size_t size);

#endif
