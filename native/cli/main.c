#include "command/command.h"

#include <stdio.h>

void iso_host_print(int stream, const char *text, size_t size) {
    FILE *file = stream == STANDARD_ERROR ? stderr : stdout;
    (void)fwrite(text, 1, size, file);
    (void)fflush(file);
}

int main(int argc, char **argv) {
    int status = iso_command(argc, argv);
    if (status != 0 || !ferror(stdout)) return status;
    perror("isotensor: standard output");
    return 1;
}
