/* A folder of weights: names.txt, and a .npy file for each name. */
#ifndef ISO_FORMATS_FOLDER_H
#define ISO_FORMATS_FOLDER_H

#include "formats/names.h"

/* A save is written into STAGING, which one rename turns into COMMITTED. Its files then move into
 * place, names.txt last. Until then, loading prefers the files in COMMITTED. */
#define STAGING ".isotensor-staging"
#define COMMITTED ".isotensor-committed"

/* Problems name the file within the folder. The store to save has passed iso_check_savable. */
iso_problem *iso_read_folder(const char *folder, bool keeps_types, iso_weights *w);
iso_problem *iso_save_folder(const char *folder, const iso_weights *w);

/* Reads the folder's names.txt. With `found`, a missing file is no problem. */
iso_problem *iso_load_names(const char *folder, name_list *names, bool *found);

/* For a host that must fetch files before it can open them: the files that the folder's names.txt
 * asks for, relative to the folder, each followed by a NUL. */
iso_problem *iso_folder_needs(const char *folder, iso_bytes *files);

#endif
