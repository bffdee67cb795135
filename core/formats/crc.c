#include "formats/crc.h"

#include <stdlib.h>

static const uint32_t REVERSED_POLYNOMIAL = 0xEDB88320;

static uint32_t add_byte(const crc *c, uint32_t state, uint8_t byte) {
    return state >> 8 ^ c->tables[0][(state ^ byte) & 0xFF];
}

crc *iso_crc_new(void) {
    crc *c = malloc(sizeof *c);
    if (!c) return NULL;
    c->value = 0;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int bit = 0; bit < 8; bit++)
            state = state >> 1 ^ (state & 1 ? REVERSED_POLYNOMIAL : 0);
        c->tables[0][byte] = state;
    }
    for (int n = 1; n < CRC_STEP; n++)
        for (int byte = 0; byte < 256; byte++)
            c->tables[n][byte] = add_byte(c, c->tables[n - 1][byte], 0);
    return c;
}

void iso_crc_add(crc *c, const void *data, size_t size) {
    const uint8_t *at = data;
    uint32_t state = ~c->value;
    /* The look-ups of one step are independent, and only four of them wait for the last step. */
    for (; size >= CRC_STEP; size -= CRC_STEP, at += CRC_STEP) {
        uint32_t next = 0;
        for (int i = 4; i < CRC_STEP; i++) next ^= c->tables[CRC_STEP - 1 - i][at[i]];
        for (int i = 0; i < 4; i++)
            next ^= c->tables[CRC_STEP - 1 - i][(state >> 8 * i ^ at[i]) & 0xFF];
        state = next;
    }
    for (; size > 0; size--) state = add_byte(c, state, *at++);
    c->value = ~state;
}
