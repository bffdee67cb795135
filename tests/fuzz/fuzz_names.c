/* Parses names.txt in memory, and opens no file that it names. */
#include "formats/names.h"
#include "loaded.h"

static iso_problem *read_and_write(const void *data, size_t size, iso_bytes *written) {
    reader r = iso_memory_reader(data, size);
    name_list names;
    iso_problem *problem = iso_read_names(&r, &names);
    if (problem) return problem;
    iso_weights *w = iso_new_weights();
    FOR_EACH_NAME(name, names) {
        require(name[0] && name[0] != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../"));
        iso_put(w, name, NULL);
    }
    require(!iso_encode(iso_write_names, w, written));
    iso_weights_free(w);
    free(names.text);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    iso_bytes first = {0}, second = {0};
    iso_problem *problem = read_and_write(data, size, &first);
    if (!problem) {
        require(!read_and_write(first.data, first.size, &second));
        require_same(first, second);
    }
    iso_problem_free(problem);
    return 0;
}
