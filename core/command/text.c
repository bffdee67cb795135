/* The text that several subcommands print. */
#include "command/request.h"

#include "tensor/shape.h"

#include <string.h>

void iso_write_printable(writer *out, const char *text) {
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' || *text == 0x7F)
            iso_write_text(out, "\\x%02x", (unsigned)*text);
        else
            iso_write(out, text, 1);
    }
}

/* A problem's text without the operation, file and name that precede the cause. */
static const char *last_cause(const char *text) {
    for (const char *colon; (colon = strstr(text, ": "));) text = colon + 2;
    return text;
}

void iso_write_summary(writer *out, const char *name, const iso_tensor *t) {
    iso_write_printable(out, name);
    if (iso_check(t)) {
        iso_write_text(out, "  cannot be read: ");
        iso_write_printable(out, last_cause(iso_describe(iso_check(t))));
        iso_write_text(out, "\n");
    } else {
        iso_write_text(out, "  %s %s\n", iso_dtype_name(iso_dtype_of(t)),
                       iso_dims_text(iso_shape(t)).text);
    }
}
