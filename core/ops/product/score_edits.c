#include "ops/product/score_edits.h"

#include "kernel_set.h"
#include "kernels/math.h"
#include "ops/walk.h"

enum { TILE_FLOATS = 4096 };

typedef struct tile {
    term values[FIRST_EDIT + MOST_EDITS];
    ptrdiff_t queries, keys;
} tile;

ptrdiff_t iso_edit_scratch_floats(const score_edits *edits) {
    return (ptrdiff_t)edits->count * TILE_FLOATS;
}

static void convert(grid to, term from, ptrdiff_t rows, ptrdiff_t columns) {
    for (ptrdiff_t r = 0; r < rows; r++) {
        element_row row = row_of(from.at, from.dtype, r);
        if (from.dtype != ISO_BOOL) iso_convert(row_of(to, ISO_F32, r), row, columns);
        const uint8_t *flags = (const uint8_t *)from.at.data + r * from.at.row;
        for (ptrdiff_t c = 0; from.dtype == ISO_BOOL && c < columns; c++)
            *f32_at(to, r, c) = flags[c * from.at.column];
    }
}

typedef struct span {
    int64_t least, most;
} span;

static span span_of(grid g, ptrdiff_t rows, ptrdiff_t columns) {
    span s = {INT64_MAX, INT64_MIN};
    for (ptrdiff_t r = 0; r < (g.row ? rows : 1); r++)
        for (ptrdiff_t c = 0; c < (g.column ? columns : 1); c++) {
            int64_t value = *i64_at(g, r, c);
            if (value < s.least) s.least = value;
            if (value > s.most) s.most = value;
        }
    return s;
}

/* Away from the diagonal of a causal mask, a whole tile has one answer. */
static void order(grid *to, grid a, grid b, ptrdiff_t rows, ptrdiff_t columns) {
    span first = span_of(a, rows, columns), second = span_of(b, rows, columns);
    if (first.most < second.least || second.most < first.least) {
        to->row = to->column = 0;
        rows = columns = 1;
    }
    for (ptrdiff_t r = 0; r < rows; r++)
        for (ptrdiff_t c = 0; c < columns; c++) {
            int64_t x = *i64_at(a, r, c), y = *i64_at(b, r, c);
            *f32_at(*to, r, c) = (float)((x > y) - (x < y));
        }
}

/* A result is only as large as its operands make it: it may be one row, column or number. */
static grid apply(const kernel_set *k, const tile *t, score_edit edit, float *spare) {
    grid at[4], scores = t->values[THE_SCORES].at;
    bool replaces_scores = false;
    ptrdiff_t rows = 1, columns = 1;
    for (int i = 0; i < 3; i++) {
        at[i + 1] = t->values[edit.operands[i]].at;
        replaces_scores |= edit.operands[i] == THE_SCORES;
        if (at[i + 1].row) rows = t->queries;
        if (at[i + 1].column) columns = t->keys;
    }
    at[0] = scores.column == 1 || edit.kind == EDIT_CONVERT ? (grid){spare, columns, 1}
                                                            : (grid){spare, 1, rows};
    if (rows == 1) at[0].row = 0;
    if (columns == 1) at[0].column = 0;
    if (replaces_scores) at[0] = scores;

    if (edit.kind == EDIT_COMBINE)
        k->element->combine(edit.function, at, rows, columns);
    else if (edit.kind == EDIT_MAP)
        k->element->map(&(mapping){.function = edit.function}, at, rows, columns);
    else if (edit.kind == EDIT_CONVERT)
        convert(at[0], t->values[edit.operands[0]], rows, columns);
    else
        order(&at[0], at[1], at[2], rows, columns);
    return at[0];
}

static term from_key(term whole, ptrdiff_t key) {
    char *start = (char *)whole.at.data + key * whole.at.column * dtype_size(whole.dtype);
    whole.at.data = (float *)start;
    return whole;
}

void iso_edit_scores(const kernel_set *k, const score_edits *edits, const term *terms,
                     int term_count, grid scores, ptrdiff_t queries, ptrdiff_t keys,
                     float *scratch) {
    float zero = 0;
    tile t;
    t.values[THE_ZERO] = (term){{&zero, 0, 0}, ISO_F32};
    t.queries = queries;
    for (ptrdiff_t key = 0; edits->count && key < keys; key += t.keys) {
        t.keys = smaller(keys - key, TILE_FLOATS / queries);
        t.values[THE_SCORES] = from_key((term){scores, ISO_F32}, key);
        for (int i = 0; i < term_count; i++) t.values[FIRST_TERM + i] = from_key(terms[i], key);
        for (ptrdiff_t i = 0; i < edits->count; i++)
            t.values[FIRST_EDIT + i] =
                (term){apply(k, &t, edits->at[i], scratch + i * TILE_FLOATS), ISO_F32};
    }
}
