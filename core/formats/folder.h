/* A folder of weights: names.txt, and a .npy file for each name. */
#ifndef ISO_FORMATS_FOLDER_H
#define ISO_FORMATS_FOLDER_H

#include <isotensor/files.h>

/* A save is written into STAGING, which one rename turns into COMMITTED; its files then move into
 * place, names.txt last. Until they have, those in COMMITTED count. */
#define STAGING ".isotensor-staging"
#define COMMITTED ".isotensor-committed"

/* Problems name the file, but not the operation. */
iso_weights *iso_load_folder(const char *folder);
iso_problem *iso_save_folder(const char *folder, const iso_weights *w);

/* For a host that must fetch files before it can open them: the files that the folder's names.txt
 * asks for, relative to the folder, each followed by a NUL. */
iso_problem *iso_folder_needs(const char *folder, iso_bytes *files);

#endif
