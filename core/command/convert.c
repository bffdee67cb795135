/* isotensor convert. */
#include "command/request.h"

#include "model/store.h"
#include "tensor/problem.h"

static iso_problem *with_remedy(const iso_problem *problem) {
    return iso_problem_new(iso_problem_code(problem), "%s; --skip-unreadable converts the rest",
                           iso_describe(problem));
}

iso_problem *iso_convert_command(const request *r, writer *out) {
    iso_weights *w = iso_load_weights(r->files[0]), *unreadable = iso_take_unreadable(w);
    iso_problem *problem = iso_problem_copy(iso_own_problem(unreadable));
    if (!problem && !r->skips_unreadable && iso_check_weights(unreadable))
        problem = with_remedy(iso_check_weights(unreadable));
    if (!problem) problem = iso_save_weights(r->files[1], w);
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; !problem && iso_next_weight(unreadable, &cursor, &name, &t);) {
        iso_write_text(out, "left out: ");
        iso_write_summary(out, name, t);
    }
    iso_weights_free(unreadable);
    iso_weights_free(w);
    return problem;
}
