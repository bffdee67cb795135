#include "ops/product/product.h"

#include "kernels/move.h"
#include "ops/product/fusion.h"

#include <string.h>

enum {
    CACHED_RIGHT_FLOATS = 96 << 10,
    STREAMED_LEFT_FLOATS = 16 << 10,
    CACHED_LEFT_FLOATS = 192 << 10,
    SHORTEST_COUNTED_ROW = 512 /* leaves room in L2 for the result */
};

ptrdiff_t iso_piece_bytes(ptrdiff_t depth) {
    return float_bytes(smaller(depth, LONGEST_PIECE) * SHEET_WIDTH);
}

void iso_pack_panels(const kernel_set *k, float *panels, right_matrix from, ptrdiff_t depth,
                     ptrdiff_t first_column, ptrdiff_t columns) {
    for (ptrdiff_t done = 0; done < columns; done += k->product->panel_width) {
        ptrdiff_t count = smaller(k->product->panel_width, columns - done),
                  width = round_up(count, k->lanes);
        float *panel = panels + done * depth;
        /* No result depends on the padding, but leftover subnormals there would be slow. */
        if (width != count) memset(panel, 0, (size_t)float_bytes(depth * width));
        k->move->copy_block(panel, width, from.data + (first_column + done) * from.column_stride,
                            from.row_stride, from.column_stride, depth, count);
    }
}

/* The part of the chain from position `start`: some whole segments, or a part of one. */
static left_rows piece_of(left_rows whole, ptrdiff_t start) {
    left_rows piece = whole;
    ptrdiff_t segment = start / whole.segment_length, within = start % whole.segment_length;
    piece.segment_offsets += segment;
    piece.data += within;
    if (whole.segment_length <= LONGEST_PIECE) {
        piece.segment_count =
            smaller(LONGEST_PIECE / whole.segment_length, whole.segment_count - segment);
    } else {
        ptrdiff_t rest = whole.segment_length - within;
        piece.segment_count = 1;
        piece.segment_length = divide_up(rest, divide_up(rest, LONGEST_PIECE));
    }
    return piece;
}

/* Each piece of each sheet fetches its part of every stretch. */
static upcoming share_of(const product *p, ptrdiff_t column, ptrdiff_t start, ptrdiff_t length) {
    upcoming share = p->next;
    ptrdiff_t depth = p->left.segment_count * p->left.segment_length;
    ptrdiff_t per_term =
        divide_up(share.bytes, divide_up(p->end_column - p->first_column, SHEET_WIDTH) * depth);
    share.start +=
        (uintptr_t)(((column - p->first_column) / SHEET_WIDTH * depth + start) * per_term);
    share.bytes = length * per_term;
    return share;
}

/* The piece after this one: further down the same panels, or at the top of the next sheet's. */
static upcoming next_piece(const panel_product *part, ptrdiff_t panel_width, ptrdiff_t depth) {
    ptrdiff_t length = part->left.segment_count * part->left.segment_length,
              end = part->start + length;
    if (length == depth)
        return floats_after(part->panels, depth * SHEET_WIDTH, depth * part->columns);
    upcoming next = floats_after(
        part->panels, end < depth ? end * panel_width : depth * SHEET_WIDTH, length * panel_width);
    return (upcoming){next.start, next.bytes, SHEET_WIDTH / panel_width,
                      float_bytes(part->panel_stride)};
}

static void multiply_sheet(const kernel_set *k, const product *p, ptrdiff_t column,
                           float *scratch) {
    static const ptrdiff_t no_offset = 0;
    left_rows left = p->left;
    if (!left.segment_offsets) left.segment_offsets = &no_offset;
    ptrdiff_t depth = left.segment_count * left.segment_length,
              panel_width = k->product->panel_width;
    panel_product part = {.columns = smaller(SHEET_WIDTH, p->end_column - column),
                          .out = p->out + column,
                          .out_stride = p->out_stride};

    for (ptrdiff_t start = 0, length; start < depth; start += length) {
        part.left = depth <= LONGEST_PIECE ? left : piece_of(left, start);
        length = part.left.segment_count * part.left.segment_length;
        part.resumes = p->resumes || start > 0;
        if (start + length == depth) part.finish = epilogue_at(p->finish, 0, column);
        if (p->right.is_packed) {
            part.panels = p->right.data + column * depth;
            part.panel_stride = depth * panel_width;
            part.start = start;
            part.next = next_piece(&part, panel_width, depth);
        } else {
            right_matrix rest = p->right;
            rest.data += start * rest.row_stride;
            iso_pack_panels(k, scratch, rest, length, column, part.columns);
            part.panels = scratch;
            part.panel_stride = length * panel_width;
        }
        if (p->next.count) part.next = share_of(p, column, start, length);
        k->product->multiply(&part);
    }
}

void iso_multiply(const kernel_set *k, const product *p, float *scratch) {
    if (p->left.segment_count && p->left.segment_length) {
        for (ptrdiff_t c = p->first_column; c < p->end_column; c += SHEET_WIDTH)
            multiply_sheet(k, p, c, scratch);
        return;
    }
    float *out = p->out + p->first_column;
    ptrdiff_t columns = p->end_column - p->first_column;
    for (ptrdiff_t r = 0; !p->resumes && r < p->left.count; r++)
        memset(out + r * p->out_stride, 0, (size_t)columns * sizeof(float));
    epilogue finish = epilogue_at(p->finish, 0, p->first_column);
    k->product->finish(&finish, out, p->out_stride, p->left.count, columns);
}

bool iso_right_stays_cached(ptrdiff_t depth, ptrdiff_t columns) {
    return saturating_mul(depth, columns) <= CACHED_RIGHT_FLOATS;
}

ptrdiff_t iso_rows_per_block(ptrdiff_t row_floats, ptrdiff_t depth, ptrdiff_t columns) {
    ptrdiff_t rows = iso_right_stays_cached(depth, columns)
                         ? STREAMED_LEFT_FLOATS / larger(larger(row_floats, columns / 2), 1)
                         : CACHED_LEFT_FLOATS / larger(row_floats, SHORTEST_COUNTED_ROW);
    return larger(round_up(rows, ROW_MULTIPLE), 2 * (ptrdiff_t)ROW_MULTIPLE);
}
