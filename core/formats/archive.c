#include "formats/archive.h"

#include "formats/file_limits.h"
#include "tensor/tensor.h"

iso_problem *iso_check_tensor_count(uint64_t count) {
    return check_file_limit("the number of tensors", count, MAX_FILE_TENSORS);
}

iso_problem *iso_add_loaded(iso_weights *w, const char *name, iso_tensor *t, const char *label) {
    if (iso_check(t)) {
        iso_problem *cause = iso_problem_within(iso_problem_copy(iso_check(t)), "%.1000s", label);
        iso_free(t);
        t = iso_failed(cause);
    }
    iso_problem *problem = NULL;
    if (iso_problem_code(iso_check(t)) == ISO_OUT_OF_MEMORY)
        problem = iso_problem_copy(iso_check(t));
    else if (iso_find_weight(w, name))
        problem = iso_problem_new(ISO_BAD_FORMAT, "two tensors are named \"%.200s\"", name);
    else
        problem = iso_check_tensor_count(iso_weight_names(w, NULL, 0) + 1);
    if (problem) {
        iso_free(t);
        return problem;
    }
    iso_put(w, name, t);
    return iso_problem_copy(iso_own_problem(w));
}

static bool is_utf8(const char *text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t point = *at++;
        if (point < 0x80) continue;
        if (point < 0xC0 || point >= 0xF8) return false;
        int following = 1 + (point >= 0xE0) + (point >= 0xF0);
        point &= 0x3FU >> following;
        for (int i = 0; i < following; i++, at++) {
            if (*at >> 6 != 2) return false;
            point = point << 6 | (*at & 0x3FU);
        }
        if (point < least[following] || point > 0x10FFFF || point >> 11 == 0xD800 >> 11)
            return false;
    }
    return true;
}

iso_problem *iso_check_savable(const iso_weights *w) {
    iso_problem *problem = iso_check_tensor_count(iso_weight_names(w, NULL, 0));
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; !problem && iso_next_weight(w, &cursor, &name, &t);) {
        if (iso_find_weight(w, name) != t)
            problem =
                iso_problem_new(ISO_INVALID_ARGUMENT, "the store holds \"%.200s\" twice", name);
        else if (!is_utf8(name))
            problem =
                iso_problem_new(ISO_INVALID_ARGUMENT, "the name \"%.200s\" is not UTF-8", name);
        else
            problem = iso_check_values(name, t);
    }
    return problem;
}
