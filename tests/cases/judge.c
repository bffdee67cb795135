#include "judge.h"

#include "support/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

bool complain(const table_case *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "table.txt:%d (%s): ", c->line, c->expression.word);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static bool judge_problem(const table_case *c, const iso_problem *problem) {
#define CODE(name) [ISO_##name] = #name
    static const char *const codes[ISO_NO_VALUES + 1] = {
        CODE(INVALID_ARGUMENT),   CODE(SHAPE_MISMATCH), CODE(TYPE_MISMATCH),
        CODE(AXIS_OUT_OF_BOUNDS), CODE(DUPLICATE_AXIS), CODE(INDEX_OUT_OF_BOUNDS),
        CODE(LIMIT_EXCEEDED)};
    if (!problem) return complain(c, "did not fail");
    const char *text = iso_describe(problem), *code = codes[iso_problem_code(problem)];
    if (!is_named(&c->answer, "fails")) return complain(c, "failed: %s", text);
    const term *expected = &c->answer.parts[0], *mentions = &c->answer.parts[1];
    if (!code || !is_named(expected, code))
        return complain(c, "%s, not %s: %s", code ? code : "another code", expected->word, text);
    for (int i = 0; i < mentions->count; i++) {
        const char *found = strstr(text, mentions->parts[i].word);
        if (i == 0 ? found != text : !found)
            return complain(c, "no \"%s\" in: %s", mentions->parts[i].word, text);
    }
    return true;
}

static bool has_form(const iso_tensor *t, const term *dtype, const term *shape) {
    bool same = is_named(dtype, iso_dtype_of(t) == ISO_F32 ? "f32" : "i64");
    for (int axis = 0; axis < shape->count; axis++)
        same &= iso_dim(t, axis) == integer_of(&shape->parts[axis]);
    return same && iso_rank(t) == shape->count;
}

/* Neighbouring floats differ by 1. */
static int64_t position(float value) {
    int64_t magnitude = canonical_bits(fabsf(value));
    return signbit(value) ? -magnitude : magnitude;
}

static bool agrees(const term *answer, float actual, float expected) {
    if (canonical_bits(actual) == canonical_bits(expected)) return true;
    if (is_named(answer, "equal")) return actual == expected;
    if (!is_named(answer, "near") || !isfinite(actual) || !isfinite(expected)) return false;
    float absolute = float_of(&answer->parts[5]);
    if (absolute > 0 && fabs((double)actual - expected) <= absolute) return true;
    return !signbit(actual) == !signbit(expected) &&
           llabs(position(actual) - position(expected)) <= integer_of(&answer->parts[4]);
}

static bool judge_values(const table_case *c, iso_storage values) {
    const term *list = &c->answer.parts[2];
    size_t step = is_named(&c->answer, "near") ? (size_t)integer_of(&c->answer.parts[3]) : 1;
    for (int i = 0; i < list->count; i++) {
        const term *expected = &list->parts[i];
        size_t at = (size_t)i * step;
        if (values.dtype == ISO_I64) {
            long long actual = ((int64_t *)values.data)[at];
            if (actual != integer_of(expected))
                return complain(c, "element %zu is %lld, not %s", at, actual, expected->word);
        } else {
            float actual = ((float *)values.data)[at];
            if (!agrees(&c->answer, actual, float_of(expected)))
                return complain(c, "element %zu is %.9g, not %s", at, actual, expected->word);
        }
    }
    return true;
}

static bool judge_tensor(const table_case *c, const iso_tensor *t) {
    const term *parts = c->answer.parts;
    if (iso_check(t) || is_named(&c->answer, "fails")) return judge_problem(c, iso_check(t));
    if (!has_form(t, &parts[0], &parts[1])) return complain(c, "wrong type or shape");
    if (is_named(&c->answer, "hash"))
        return hash_of(t) == integer_of(&parts[2]) || complain(c, "wrong values");
    iso_storage values = values_of(t);
    bool right = judge_values(c, values);
    iso_storage_free(values);
    return right;
}

bool judge(const table_case *c, iso_tensor *result) {
    bool right = judge_tensor(c, result);
    iso_free(result);
    return right;
}

void check_every_case(bool (*holds)(const table_case *c)) {
    table all = the_table();
    int wrong = 0;
    for (const table_case *c = all.cases; c < all.cases + all.count; c++) {
        iso_memory_use before = iso_memory();
        wrong += !holds(c);
        iso_memory_use after = iso_memory();
        if (after.tensors != before.tensors || after.bytes != before.bytes)
            wrong += !complain(c, "leaks");
    }
    assert_true(all.count > 0);
    assert_int_equal(wrong, 0);
}
