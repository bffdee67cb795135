#include "formats/folder.h"

#include "formats/archive.h"
#include "formats/npy.h"
#include "formats/paths.h"
#include "platform.h"
#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>

/* With `found`, a missing file is no problem. */
static iso_problem *open_in(const char *folder, const char *file, reader *r, bool *found) {
    *r = (reader){.file = NO_FILE};
    char *path = iso_join_path(folder, file, "");
    if (!path) return iso_out_of_memory("reading");
    int result = iso_host_open(path, &r->size);
    free(path);
    if (result >= 0) r->file = result;
    if (found) *found = result != HOST_MISSING;
    return found && !*found ? NULL : iso_host_problem(result);
}

iso_problem *iso_load_names(const char *folder, name_list *names, bool *found) {
    *names = (name_list){0};
    reader r;
    iso_problem *problem = open_in(folder, NAMES_FILE, &r, found);
    if (r.file != NO_FILE) problem = iso_read_names(&r, names);
    iso_close_reader(&r);
    return iso_problem_within(problem, NAMES_FILE);
}

/* `committed` is NULL unless a save has yet to move its files into place. */
static iso_problem *add_tensor(const char *folder, const char *committed, const char *name,
                               bool keeps_types, iso_weights *w) {
    char *file = iso_join_path("", name, ".npy");
    if (!file) return iso_out_of_memory("reading");
    reader r = {.file = NO_FILE};
    bool found = false;
    iso_problem *fault = committed ? open_in(committed, file, &r, &found) : NULL;
    if (!fault && !found) fault = open_in(folder, file, &r, NULL);
    iso_problem *problem =
        iso_add_loaded(w, name, fault ? iso_failed(fault) : iso_read_npy(&r, keeps_types), file);
    iso_close_reader(&r);
    free(file);
    return problem;
}

iso_problem *iso_read_folder(const char *folder, bool keeps_types, iso_weights *w) {
    char *committed = iso_join_path(folder, COMMITTED, "");
    if (!committed) return iso_out_of_memory("reading");
    int lock = iso_host_open_folder(folder, SHARED_LOCK);
    name_list names;
    bool is_moving = false;
    iso_problem *problem = iso_load_names(committed, &names, &is_moving);
    if (!problem && !is_moving) problem = iso_load_names(folder, &names, NULL);
    FOR_EACH_NAME(name, names) {
        if (!problem && !iso_find_weight(w, name))
            problem = add_tensor(folder, is_moving ? committed : NULL, name, keeps_types, w);
    }
    if (lock >= 0) iso_host_close(lock);
    free(names.text);
    free(committed);
    return problem;
}

static void write_file_names(writer *w, const void *subject) {
    FOR_EACH_NAME(name, *(const name_list *)subject) {
        iso_write(w, name, strlen(name));
        iso_write(w, ".npy", sizeof ".npy");
    }
}

iso_problem *iso_folder_needs(const char *folder, iso_bytes *files) {
    *files = (iso_bytes){0};
    name_list names;
    iso_problem *problem = iso_load_names(folder, &names, NULL);
    if (!problem) problem = iso_encode(write_file_names, &names, files);
    free(names.text);
    return iso_file_problem(problem, "load_weights", folder);
}
