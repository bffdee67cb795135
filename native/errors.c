/* The texts of file errors, which are the same on every port where the cause is. */
#include "port.h"

#include <stdio.h>

static const char *const texts[] = {
    [-HOST_MISSING] = "No such file or directory",
    [-HOST_IS_FOLDER] = "Is a directory",
    [-HOST_EXISTS] = "File exists",
    [-NOT_REGULAR] = "Not a regular file",
    [-SHRANK] = "The file shrank while it was read",
    [-BAD_PATH] = "The path is not UTF-8, or has a character that this system forbids in names",
};

void iso_host_describe_error(int error, char *text, size_t capacity) {
    if (error < 0 && error >= BAD_PATH)
        (void)snprintf(text, capacity, "%s", texts[-error]);
    else
        iso_port_describe_error(FIRST_SYSTEM_ERROR - error, text, capacity);
}
