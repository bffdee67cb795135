/* isotensor convert. */
#include "command/request.h"

iso_problem *iso_convert_command(const request *r, writer *out) {
    (void)out;
    iso_weights *w = iso_load_weights(r->files[0]);
    iso_problem *problem = iso_save_weights(r->files[1], w);
    iso_weights_free(w);
    return problem;
}
