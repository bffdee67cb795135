#include "runtime/list.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool iso_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return true;
    if (needed > SIZE_MAX / 2 / item_size) return false;
    size_t grown = needed > *capacity * 2 ? needed : *capacity * 2;
    void *array; /* copied, because the caller's pointer has a type of its own */
    memcpy(&array, items, sizeof array);
    void *moved = realloc(array, grown * item_size);
    if (!moved) return false;
    memcpy(items, &moved, sizeof moved);
    *capacity = grown;
    return true;
}
