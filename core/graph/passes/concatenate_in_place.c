/* The parts of a concatenation along channels are computed straight into it. This pass only
 * proposes the places: a part takes its own if it and the whole both end up channels-last. */
#include "graph/passes/pass.h"
#include "ops/assemble.h"

static void place_parts(const compiler *cx, int index) {
    const node *whole = node_at(cx, index);
    int axis = *(const int *)whole->params;
    if (axis != whole->value.shape.rank - 3 || !shape_count(&whole->value.shape)) return;
    ptrdiff_t pixel_stride =
        whole->host == NO_NODE ? (ptrdiff_t)whole->value.shape.at[axis] : whole->host_pixel_stride;
    ptrdiff_t channel = 0;
    for (int i = 0; i < whole->operand_count; i++) {
        node *part = node_at(cx, whole->operands[i]);
        if (part->kind == OPERATION_NODE && part->operation->writes_slices &&
            part->host == NO_NODE && part->value.dtype == whole->value.dtype) {
            part->host = index;
            part->host_offset = channel;
            part->host_pixel_stride = pixel_stride;
        }
        channel += (ptrdiff_t)part->value.shape.at[axis];
    }
}

void iso_concatenate_in_place(compiler *cx) {
    /* Last to first, so that a concatenation inside another knows how wide the outer one is. */
    for (int i = cx->graph->count - 1; i >= 0; i--)
        if (iso_is_operation(cx, i, &iso_concat_op)) place_parts(cx, i);
}
