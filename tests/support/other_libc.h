/* What the tests take from glibc, for the C libraries that lack it. The build puts this before each
 * test's source there. */
#ifndef ISO_TESTS_OTHER_LIBC_H
#define ISO_TESTS_OTHER_LIBC_H

#include <math.h>

#ifdef __x86_64__
/* Expected values come from the CPU, because the C library's fmaf may round twice. */
static inline float fmaf_of_the_cpu(float a, float b, float c) {
    __asm__("vfmadd231ss %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
}
#define fmaf fmaf_of_the_cpu
#endif

#ifdef _WIN32
#include <direct.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define mkdir(path, mode) _mkdir(path)
#define mkdtemp(pattern) (_mktemp(pattern) && _mkdir(pattern) == 0)
#define strndup copy_start
#define getline read_line

static inline char *copy_start(const char *text, size_t length) {
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

static inline ptrdiff_t read_line(char **line, size_t *room, FILE *file) {
    if (!*line) *line = malloc(*room = 1 << 20);
    return fgets(*line, (int)*room, file) ? (ptrdiff_t)strlen(*line) : -1;
}

static inline const void *memmem(const void *all, size_t size, const void *part, size_t length) {
    for (const char *at = all; at + length <= (const char *)all + size; at++)
        if (memcmp(at, part, length) == 0) return at;
    return NULL;
}
#endif

#endif
