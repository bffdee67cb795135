/* Checking a node against its operator's signature, and inferring the types of its outputs. */
#include "onnx/model.h"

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

static bool accepts(int letter, iso_dtype type) {
    switch (letter) {
    case 'F':
    case 'R': return is_float_type(type);
    case 'N': return type != ISO_BOOL;
    case 'I': return is_integer_type(type);
    case 'B': return type == ISO_BOOL;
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
static iso_dtype check_inputs(onnx_model *m, const onnx_node *n) {
    const char *side = n->op->signature;
    const int count = (int)larger(n->input_count, (ptrdiff_t)strcspn(side, "*>"));
    iso_dtype shared = ISO_F32;
    bool is_set = false;
    for (int i = 0; i < count && !m->problem; i++) {
        const char letter = letter_of(side, i);
        if (i >= n->input_count || n->inputs[i] == NO_VALUE) {
            if (letter && !is_optional(letter))
                iso_onnx_refuse(m, ISO_BAD_FORMAT, "input %d is missing", i);
            continue;
        }
        const iso_dtype type = m->values[n->inputs[i]].type;
        const char *name = type_of(type)->long_name;
        if (!letter)
            iso_onnx_refuse(m, ISO_BAD_FORMAT, "it has too many inputs");
        else if (!accepts(upper_case(letter), type))
            iso_onnx_refuse(m, ISO_UNSUPPORTED, "unsupported type %s for input %d", name, i);
        else if (!strchr("TNF", upper_case(letter)))
            continue;
        else if (!is_set)
            shared = type, is_set = true;
        else if (type != shared && !(is_float_type(shared) && is_float_attribute(n, i)))
            iso_onnx_refuse(m, ISO_TYPE_MISMATCH, "it mixes %s and %s", type_of(shared)->long_name,
                            name);
    }
    return shared;
}

static iso_dtype target_of_cast(onnx_model *m, const onnx_node *n) {
    const attribute *to = find_attribute(n, CAST_TO);
    iso_dtype type;
    iso_onnx_fail(m, iso_onnx_dtype(to ? (uint64_t)to->integer : 0, &type));
    return type;
}

void iso_onnx_type_node(onnx_model *m, onnx_node *n) {
    const iso_dtype shared = check_inputs(m, n);
    const char *side = strchr(n->op->signature, '>') + 1;
    if (!n->output_count) iso_onnx_refuse(m, ISO_BAD_FORMAT, "it has no output");
    for (int i = 0; i < n->output_count; i++) {
        if (n->outputs[i] == NO_VALUE) continue;
        iso_dtype type = shared;
        switch (upper_case(letter_of(side, i))) {
        case 0: iso_onnx_refuse(m, ISO_UNSUPPORTED, "unsupported output %d", i); break;
        case 'B': type = ISO_BOOL; break;
        case 'I': type = ISO_I64; break;
        case 'R': type = ISO_F32; break;
        case 'C': type = target_of_cast(m, n); break;
        default: break;
        }
        n->outputs[i] = iso_onnx_add_value(m, type, NULL);
    }
}
