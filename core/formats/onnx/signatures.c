/* Checking a node against its operator's signature, and inferring the types of its outputs. */
#include "formats/onnx/model.h"

#include <string.h>

enum { LOWER_CASE = 'a' - 'A' };

static bool is_optional(char letter) { return letter >= 'a'; }
static int upper_case(char letter) { return is_optional(letter) ? letter - LOWER_CASE : letter; }

/* The letter for operand `index` in one side of a signature; 0 if there is no such operand. */
static char letter_of(const char *side, int index) {
    const int length = (int)strcspn(side, "*>");
    if (index < length) return side[index];
    return side[length] == '*' ? side[length - 1] : (char)0;
}

static bool accepts(int letter, onnx_type type) {
    switch (letter) {
    case 'F':
    case 'R': return is_float_type(type);
    case 'N': return type != ONNX_BOOL;
    case 'I': return is_integer_type(type);
    case 'B': return type == ONNX_BOOL;
    default: return true;
    }
}

/* A float attribute that became an operand suits any float type. */
static bool is_float_attribute(const onnx_node *n, int position) {
    for (int i = 0; i < n->attribute_count; i++) {
        const attribute_info *info = iso_onnx_attribute_info(n->attributes[i].id);
        if (position && info->operand == position) return info->kind == A_FLOAT;
    }
    return false;
}

/* Gives the type that the letters T, N and F stand for. */
static onnx_type check_inputs(onnx_model *m, const onnx_node *n) {
    const char *side = n->op->signature;
    const int count = (int)larger(n->input_count, (ptrdiff_t)strcspn(side, "*>"));
    onnx_type shared = ONNX_UNDEFINED;
    for (int i = 0; i < count && !m->problem; i++) {
        const char letter = letter_of(side, i);
        if (i >= n->input_count || n->inputs[i] == NO_VALUE) {
            if (letter && !is_optional(letter))
                iso_onnx_refuse(m, ISO_BAD_FORMAT, "input %d is missing", i);
            continue;
        }
        const onnx_type type = m->values[n->inputs[i]].type;
        const char *name = iso_onnx_type(type)->name;
        if (!letter)
            iso_onnx_refuse(m, ISO_BAD_FORMAT, "it has too many inputs");
        else if (!accepts(upper_case(letter), type))
            iso_onnx_refuse(m, ISO_UNSUPPORTED, "unsupported type %s for input %d", name, i);
        else if (!strchr("TNF", upper_case(letter)))
            continue;
        else if (!shared)
            shared = type;
        else if (type != shared && !(is_float_type(shared) && is_float_attribute(n, i)))
            iso_onnx_refuse(m, ISO_TYPE_MISMATCH, "it mixes %s and %s", iso_onnx_type(shared)->name,
                            name);
    }
    return shared ? shared : ONNX_FLOAT;
}

static onnx_type target_of_cast(onnx_model *m, const onnx_node *n) {
    const attribute *to = find_attribute(n, CAST_TO);
    const uint64_t type = to ? (uint64_t)to->integer : ONNX_UNDEFINED;
    iso_onnx_fail(m, iso_onnx_check_type(type));
    return m->problem ? ONNX_UNDEFINED : (onnx_type)type;
}

void iso_onnx_type_node(onnx_model *m, onnx_node *n) {
    const onnx_type shared = check_inputs(m, n);
    const char *side = strchr(n->op->signature, '>') + 1;
    if (!n->output_count) iso_onnx_refuse(m, ISO_BAD_FORMAT, "it has no output");
    for (int i = 0; i < n->output_count; i++) {
        if (n->outputs[i] == NO_VALUE) continue;
        onnx_type type = shared;
        switch (upper_case(letter_of(side, i))) {
        case 0: iso_onnx_refuse(m, ISO_UNSUPPORTED, "unsupported output %d", i); break;
        case 'B': type = ONNX_BOOL; break;
        case 'I': type = ONNX_INT64; break;
        case 'R': type = ONNX_FLOAT; break;
        case 'C': type = target_of_cast(m, n); break;
        default: break;
        }
        n->outputs[i] = iso_onnx_add_value(m, type, NULL);
    }
}
