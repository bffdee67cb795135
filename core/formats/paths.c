#include "formats/paths.h"

#include "platform.h"
#include "tensor/problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_slash(char c) { return c == '/' || c == '\\'; }

iso_problem *iso_check_relative(const char *name) {
    if (!*name) return iso_problem_new(ISO_BAD_FORMAT, "a name is empty");
    /* A colon alone makes no drive: TensorFlow names its tensors like "w:0". */
    if (is_slash(name[0]) || (name[1] == ':' && is_slash(name[2])))
        return iso_problem_new(ISO_BAD_FORMAT, "\"%.200s\" is an absolute path", name);
    for (const char *part = name; *part;) {
        size_t length = strcspn(part, "/\\");
        if (length == 2 && part[0] == '.' && part[1] == '.')
            return iso_problem_new(ISO_BAD_FORMAT, "\"%.200s\" has a \"..\" part", name);
        part += length + (part[length] != '\0');
    }
    return NULL;
}

char *iso_join_path(const char *folder, const char *name, const char *suffix) {
    size_t length = strlen(folder), size = length + strlen(name) + strlen(suffix) + 2;
    const char *slash = length == 0 || folder[length - 1] == '/' ? "" : "/";
    char *path = malloc(size);
    if (path) (void)snprintf(path, size, "%s%s%s%s", folder, slash, name, suffix);
    return path;
}

char *iso_parent_path(const char *path) {
    const char *slash = NULL;
    for (const char *rest = path; (rest = strpbrk(rest, HOST_SEPARATORS));) slash = rest++;
    char *parent = iso_join_path("", slash ? path : ".", "");
    if (parent && slash) parent[slash == path ? 1 : slash - path] = '\0';
    return parent;
}

static int try_opening(const char *path) {
    int64_t size;
    int result = iso_host_open(path, &size);
    if (result >= 0) iso_host_close(result);
    return result;
}

bool iso_is_folder(const char *path) { return try_opening(path) == HOST_IS_FOLDER; }
bool iso_is_file(const char *path) { return try_opening(path) >= 0; }

bool iso_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    if (!dot) return false;
    for (; *dot; dot++, extension++)
        if ((*dot >= 'A' && *dot <= 'Z' ? *dot - 'A' + 'a' : *dot) != *extension) return false;
    return !*extension;
}

iso_problem *iso_file_problem(iso_problem *cause, const char *operation, const char *path) {
    return iso_problem_within(cause, "%s%s%s", operation, path ? ": " : "", path ? path : "");
}
