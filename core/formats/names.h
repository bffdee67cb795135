/* names.txt, the list of the tensors in a folder. */
#ifndef ISO_FORMATS_NAMES_H
#define ISO_FORMATS_NAMES_H

#include "formats/reader.h"
#include "formats/writer.h"

#define NAMES_FILE "names.txt"
/* Some editors start a text file with this. */
#define UTF8_MARK "\xEF\xBB\xBF"

/* Checked names, one after another, each followed by a NUL. */
typedef struct name_list {
    char *text, *end; /* free `text` */
} name_list;

#define FOR_EACH_NAME(name, list)                                                                  \
    for (const char *name = (list).text; name != (list).end; name += strlen(name) + 1)

/* An empty list on failure. */
iso_problem *iso_read_names(const reader *r, name_list *names);
/* The subject is a store. Refuses a name that could not be read back. */
encoder iso_write_names;

#endif
