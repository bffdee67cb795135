/* The index of weights that are split over several files, such as model.safetensors.index.json. */
#ifndef ISO_FORMATS_SHARDS_H
#define ISO_FORMATS_SHARDS_H

#include "formats/names.h"

#include <string.h>

/* What Hugging Face's libraries call the index in a model's folder. */
#define INDEX_FILE "model.safetensors.index.json"

/* Whether the file starts as a JSON object does. */
bool iso_is_index(const reader *r);

/* Gives each tensor's name, followed by that of its part, which cannot lead out of the index's
 * folder. An empty list on failure. */
iso_problem *iso_read_index(const reader *r, name_list *entries);

static inline const char *name_after(const char *name) { return name + strlen(name) + 1; }

#define FOR_EACH_INDEXED(name, entries)                                                            \
    for (const char *name = (entries).text; name != (entries).end;                                 \
         name = name_after(name_after(name)))

#endif
