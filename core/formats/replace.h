/* Replacing a file, whole or not at all. */
#ifndef ISO_FORMATS_REPLACE_H
#define ISO_FORMATS_REPLACE_H

#include "formats/writer.h"

/* Whenever this fails or is killed, `path` holds its old contents or the new, whole. Gives the
 * cause of a failure, to which the caller adds its name and the path. */
iso_problem *iso_save(const char *path, encoder *encode, const void *subject);
/* Flushes a folder's renames to the disk, where the host and the file system can. */
void iso_sync_folder(const char *folder);

#endif
