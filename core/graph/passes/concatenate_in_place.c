/* The parts of a concatenation are computed straight into it: as slices of each pixel, along the
 * channels; or one after another, along the outermost axis. This pass only proposes the places. A
 * part takes its own if it and the whole both end up channels-last, or both row-major. */
#include "graph/passes/pass.h"
#include "ops/layout/assemble.h"
#include "ops/layout/views.h"

static void place_parts(const compiler *cx, int index) {
    const node *whole = node_at(cx, index);
    const iso_dims *shape = &whole->value.shape;
    int axis = *(const int *)whole->params;
    bool along_channels = axis == shape->rank - 3;
    if (!shape_count(shape) || (!along_channels && iso_extent_product(shape, 0, axis) != 1)) return;
    ptrdiff_t pixel_stride = larger((ptrdiff_t)shape->at[axis], whole->host_pixel_stride);

    ptrdiff_t offset = 0;
    for (int i = 0; i < whole->operand_count; i++) {
        node *part = node_at(cx, whole->operands[i]);
        ptrdiff_t size = along_channels ? (ptrdiff_t)part->value.shape.at[axis]
                                        : shape_count(&part->value.shape);
        if (!along_channels && part->operation == &iso_reshape_op)
            part = node_at(cx, part->operands[0]);
        if (size && part->kind == OPERATION_NODE && part->host == NO_NODE &&
            (!along_channels || part->operation->writes_slices)) {
            part->host = index;
            part->host_offset = offset;
            part->host_pixel_stride = along_channels ? pixel_stride : 0;
        }
        offset += size;
    }
}

void iso_concatenate_in_place(compiler *cx) {
    /* Last to first, so that a concatenation inside another knows how wide the outer one is. */
    for (int i = cx->graph->count - 1; i >= 0; i--)
        if (iso_is_operation(cx, i, &iso_concat_op)) place_parts(cx, i);
}
