/* The steps are those of "Saving" in docs/files.md. */
#include "formats/folder.h"

#include "formats/npy.h"
#include "formats/paths.h"
#include "formats/replace.h"
#include "model/store.h"
#include "platform.h"

#include <stdlib.h>
#include <string.h>

/* One file on its way from a subfolder of the save to its place. */
typedef struct route {
    char *from, *to;
    size_t from_base, to_base; /* where the name starts in each */
} route;

typedef iso_problem *file_action(const route *r, const void *subject);

static iso_problem *make_folder(const char *path) {
    if (iso_is_folder(path)) return NULL;
    int result = iso_host_make_folder(path);
    if (result != HOST_EXISTS) return iso_host_problem(result);
    if (iso_is_folder(path)) return NULL; /* another save has just made it */
    return iso_problem_new(ISO_IO_ERROR, "%s is a file, not a folder", path);
}

static iso_problem *sync_folder(const char *path) {
    iso_sync_folder(path);
    return NULL;
}

/* Visits the folders on the way to `path` that lie past its first `base` bytes, outermost first. */
static iso_problem *for_parents(char *path, size_t base, iso_problem *(*visit)(const char *)) {
    iso_problem *problem = NULL;
    for (char *slash = strpbrk(path + base, HOST_SEPARATORS); slash && !problem;
         slash = strpbrk(slash + 1, HOST_SEPARATORS)) {
        const char separator = *slash;
        *slash = '\0';
        problem = visit(path);
        *slash = separator;
    }
    return problem;
}

/* Creates the missing folders above `path`. It starts below the deepest that exists, because the
 * start of a path need not be a folder: on Windows it may be a server's name. */
static iso_problem *make_parents(char *path) {
    size_t base = strlen(path);
    for (bool exists = false; !exists && --base > 0;) {
        const char separator = path[base];
        if (!strchr(HOST_SEPARATORS, separator)) continue;
        path[base] = '\0';
        exists = iso_is_folder(path);
        path[base] = separator;
    }
    return for_parents(path, base + 1, make_folder);
}

/* Writes one file into the staging folder. It also creates the destination's folders and checks the
 * file that will be replaced, so that such failures come before the commit. */
static iso_problem *stage(const route *r, encoder *encode, const void *subject) {
    iso_problem *problem = for_parents(r->from, r->from_base, make_folder);
    if (!problem) problem = for_parents(r->to, r->to_base, make_folder);
    if (problem) return problem;
    int file = iso_host_create(r->from, r->to);
    if (file == HOST_EXISTS)
        return iso_problem_new(ISO_INVALID_ARGUMENT, "another name leads to the same file");
    problem = file < 0 ? iso_host_problem(file) : iso_fill_file(file, encode, subject);
    return problem ? problem : for_parents(r->from, r->from_base, sync_folder);
}

static iso_problem *stage_tensor(const route *r, const void *t) {
    return stage(r, iso_write_npy, t);
}
static iso_problem *stage_names(const route *r, const void *w) {
    return stage(r, iso_write_names, w);
}

static iso_problem *move(const route *r, const void *unused) {
    (void)unused;
    iso_problem *problem = for_parents(r->to, r->to_base, make_folder);
    if (problem) return problem;
    int result = iso_host_rename(r->from, r->to);
    if (result < 0 && result != HOST_MISSING) return iso_host_problem(result); /* or moved before */
    return for_parents(r->to, r->to_base, sync_folder);
}

static iso_problem *act_on_file(file_action *act, const char *from, const char *to,
                                const char *name, const char *suffix, const void *subject) {
    route r = {.from = iso_join_path(from, name, suffix), .to = iso_join_path(to, name, suffix)};
    iso_problem *problem;
    if (r.from && r.to) {
        size_t length = strlen(name) + strlen(suffix);
        r.from_base = strlen(r.from) - length;
        r.to_base = strlen(r.to) - length;
        problem = act(&r, subject);
    } else {
        problem = iso_out_of_memory("writing");
    }
    free(r.from);
    free(r.to);
    return iso_problem_within(problem, "%.1000s%s", name, suffix);
}

/* Can be cut short and run again at any point. */
static iso_problem *finish_move(const char *folder, const char *committed) {
    name_list names;
    bool found = false;
    iso_problem *problem = iso_problem_within(iso_load_names(committed, &names, &found), COMMITTED);
    FOR_EACH_NAME(name, names) {
        if (!problem) problem = act_on_file(move, committed, folder, name, ".npy", NULL);
    }
    free(names.text);
    if (!problem && found) {
        iso_sync_folder(folder);
        problem = act_on_file(move, committed, folder, NAMES_FILE, "", NULL);
        iso_sync_folder(folder);
    }
    return problem ? problem : iso_host_problem(iso_host_remove(committed));
}

static iso_problem *stage_store(const char *folder, const char *staging, const iso_weights *w) {
    iso_problem *problem = iso_host_problem(iso_host_remove(staging));
    if (!problem) problem = make_folder(staging);
    /* The list goes first, so that a tensor whose folder would take its place fails early. */
    if (!problem) problem = act_on_file(stage_names, staging, folder, NAMES_FILE, "", w);
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; !problem && iso_next_weight(w, &cursor, &name, &t);)
        problem = act_on_file(stage_tensor, staging, folder, name, ".npy", t);
    return problem ? problem : sync_folder(staging);
}

static iso_problem *replace_contents(const char *folder, const char *staging, const char *committed,
                                     const iso_weights *w) {
    iso_problem *problem = finish_move(folder, committed);
    if (!problem) problem = stage_store(folder, staging, w);
    if (!problem) problem = iso_host_problem(iso_host_rename(staging, committed));
    if (problem) {
        (void)iso_host_remove(staging);
        return problem;
    }
    iso_sync_folder(folder);
    return finish_move(folder, committed);
}

iso_problem *iso_save_folder(const char *folder, const iso_weights *w) {
    if (!*folder) return iso_problem_new(ISO_INVALID_ARGUMENT, "the path is empty");
    writer trial = {0};
    iso_write_names(&trial, w);
    if (trial.problem) return trial.problem;

    char *staging = iso_join_path(folder, STAGING, ""),
         *committed = iso_join_path(folder, COMMITTED, "");
    iso_problem *problem =
        staging && committed ? make_parents(staging) : iso_out_of_memory("writing");
    if (!problem) {
        int lock = iso_host_open_folder(folder, EXCLUSIVE_LOCK);
        problem = replace_contents(folder, staging, committed, w);
        if (lock >= 0) iso_host_close(lock);
    }
    free(staging);
    free(committed);
    return problem;
}
