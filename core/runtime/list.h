/* Growing an array that malloc holds. */
#ifndef ISO_RUNTIME_LIST_H
#define ISO_RUNTIME_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `needed` items in the array at *items. On failure the array stays as it was. */
bool iso_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
