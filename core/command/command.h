/* The `isotensor` command, for any host. It is no part of the library. */
#ifndef ISO_COMMAND_COMMAND_H
#define ISO_COMMAND_COMMAND_H

#include <stddef.h>

/* argv[0] is the program's name. Returns 0, 1 for a problem, or 2 for wrong usage. */
int iso_command(int argc, char **argv);

/* The host of the command provides this. */
enum { STANDARD_OUTPUT = 1, STANDARD_ERROR = 2 };
void iso_host_print(int stream, const char *text, size_t size);

#endif
