/* Parses an index of shards in memory, and opens no file that it names. */
#include "formats/shards.h"
#include "loaded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    reader r = iso_memory_reader(data, size);
    if (!iso_is_index(&r)) return 0;
    name_list entries;
    iso_problem_free(iso_read_index(&r, &entries));
    FOR_EACH_INDEXED(name, entries) {
        const char *part = name_after(name);
        require(part[0] && part[0] != '/' && strncmp(part, "../", 3) != 0 && !strstr(part, "/../"));
    }
    free(entries.text);
    return 0;
}
