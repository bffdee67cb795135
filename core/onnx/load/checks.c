/* Checks of a node that do not depend on shapes, made while loading instead of at the first run. */
#include "onnx/load/loader.h"

#include "onnx/lower/lowering.h"

static void check_numbers(lowering *l, const attribute *a) {
    const attribute_info *info = iso_onnx_attribute_info(a->id);
    if (!info->is_positive && a->id != AXIS) return;
    const iso_dims numbers = info->kind == AN_INT ? ISO_DIMS(a->integer) : a->list;
    for (int i = 0; i < numbers.rank; i++) {
        const int64_t x = numbers.at[i];
        if (info->is_positive ? x < 1 : x < -ISO_MAX_RANK || x > ISO_MAX_RANK)
            iso_node_refuse(l, ISO_INVALID_ARGUMENT, "%lld is out of range for %s", (long long)x,
                            info->name);
    }
}

void iso_onnx_check_node(onnx_model *m, onnx_node *n) {
    if (m->problem) return;
    lowering l = {.model = m, .node = n};
    for (int i = 0; i < n->attribute_count; i++) check_numbers(&l, &n->attributes[i]);
    if (n->op->check && !l.problem) n->op->check(&l);
    iso_onnx_fail(m, l.problem);
    if (l.prepared) n->prepared = iso_onnx_add_value(m, iso_dtype_of(l.prepared), l.prepared);
}
