#include "formats/replace.h"

#include "formats/paths.h"
#include "formats/reader.h"
#include "platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARTIAL_FILES = 10000 };

void iso_sync_folder(const char *folder) {
    int handle = iso_host_open_folder(folder, NO_LOCK);
    if (handle < 0) return;
    (void)iso_host_sync(handle);
    iso_host_close(handle);
}

/* Creates the first .isotensor-partial-N that does not exist yet. `partial` holds the folder's
 * path, and the name is appended in the `room` bytes after it. */
static int create_partial(char *partial, size_t folder_length, size_t room, const char *path) {
    int file = HOST_EXISTS;
    for (int n = 0; file == HOST_EXISTS && n < MAX_PARTIAL_FILES; n++) {
        (void)snprintf(partial + folder_length, room, "/.isotensor-partial-%d", n);
        file = iso_host_create(partial, path);
    }
    return file;
}

iso_problem *iso_save(const char *path, encoder *encode, const void *subject) {
    if (!path) return iso_problem_new(ISO_INVALID_ARGUMENT, "the path is NULL");
    enum { ROOM = 32 };
    char *folder = iso_parent_path(path);
    size_t length = folder ? strlen(folder) : 0;
    char *partial = folder ? malloc(length + ROOM) : NULL;
    if (!partial) {
        free(folder);
        return iso_out_of_memory("writing");
    }
    int file = create_partial(memcpy(partial, folder, length + 1), length, ROOM, path);
    iso_problem *problem = file < 0 ? iso_host_problem(file) : iso_fill_file(file, encode, subject);
    if (!problem) problem = iso_host_problem(iso_host_rename(partial, path));
    if (!problem)
        iso_sync_folder(folder);
    else if (file >= 0)
        (void)iso_host_remove(partial);
    free(partial);
    free(folder);
    return problem;
}
