/* The tokens of a header: JSON for safetensors, a Python literal for .npy. */
#ifndef ISO_FORMATS_SCANNER_H
#define ISO_FORMATS_SCANNER_H

#include <isotensor/base.h>

/* After its first fault a scanner matches nothing, so a parser checks once, at the end. */
typedef struct scanner {
    char *start, *at, *end; /* *end is a NUL. Strings are decoded in place */
    bool is_python;
    const char *expected; /* at the first fault, where `at` stays */
} scanner;

scanner iso_scanner(char *text, size_t size, bool is_python);
void iso_scan_fail(scanner *s, const char *expected);

/* Passes the token if it is next. */
bool iso_scan_accept(scanner *s, const char *token);
void iso_scan_expect(scanner *s, const char *token);
/* Before item number `index` of a list or dictionary: passes the comma, or the closing bracket and
 * gives false. */
bool iso_scan_item(scanner *s, const char *closing, size_t index);

/* "" on a fault. */
const char *iso_scan_string(scanner *s);
/* A string and its colon. */
const char *iso_scan_key(scanner *s);
/* Integers that are not negative, after the opening bracket. A list longer than ISO_MAX_RANK keeps
 * its length. */
iso_dims iso_scan_dims(scanner *s, const char *closing);
/* Any JSON value. */
void iso_scan_skip(scanner *s);

/* The first fault, or that more than spaces remain; or NULL. */
iso_problem *iso_scan_finish(scanner *s);

#endif
