#include "command/command.h"

#include <stdio.h>

void iso_host_print(int stream, const char *text, size_t size) {
    FILE *file = stream == STANDARD_ERROR ? stderr : stdout;
    (void)fwrite(text, 1, size, file);
    (void)fflush(file);
}

static int run(int argc, char **argv) {
    int status = iso_command(argc, argv);
    if (status != 0 || !ferror(stdout)) return status;
    perror("isotensor: standard output");
    return 1;
}

#ifdef _WIN32
#include <stdlib.h>
#include <windows.h>

static char *to_utf8(const wchar_t *wide) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = malloc((size_t)size);
    if (text) WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/* A plain main would get its arguments in the old code page, which lacks most characters. */
int wmain(int argc, wchar_t **wide) {
    char **argv = calloc((size_t)argc + 1, sizeof *argv);
    for (int i = 0; i < argc; i++)
        if (!argv || !(argv[i] = to_utf8(wide[i]))) {
            perror("isotensor");
            return 1;
        }
    const UINT usual_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    const int status = run(argc, argv);
    SetConsoleOutputCP(usual_code_page);
    return status;
}
#else
int main(int argc, char **argv) { return run(argc, argv); }
#endif
