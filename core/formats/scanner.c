#include "formats/scanner.h"

#include "formats/file_limits.h"

#include <string.h>

static const char LESS_NESTING[] = "less nesting";

scanner iso_scanner(char *text, size_t size, bool is_python) {
    return (scanner){.start = text, .at = text, .end = text + size, .is_python = is_python};
}

void iso_scan_fail(scanner *s, const char *expected) {
    if (!s->expected) s->expected = expected;
}

/* The next byte that is no space; NUL at the end and after a fault. */
static char peek(scanner *s) {
    if (s->expected) return '\0';
    while (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t') s->at++;
    return *s->at;
}

bool iso_scan_accept(scanner *s, const char *token) {
    size_t length = strlen(token);
    if (peek(s) != *token || strncmp(s->at, token, length) != 0) return false;
    s->at += length;
    return true;
}

void iso_scan_expect(scanner *s, const char *token) {
    if (!iso_scan_accept(s, token)) iso_scan_fail(s, token);
}

bool iso_scan_item(scanner *s, const char *closing, size_t index) {
    if (iso_scan_accept(s, closing)) return false;
    if (index > 0) iso_scan_expect(s, ",");
    return !s->expected && !(s->is_python && iso_scan_accept(s, closing));
}

/* The four digits after "\u". */
static uint32_t scan_code_unit(scanner *s) {
    static const char digits[] = "0123456789abcdef";
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++, s->at++) {
        const char *digit = *s->at >= '0' ? strchr(digits, *s->at | 0x20) : NULL;
        if (!digit) {
            iso_scan_fail(s, "a hexadecimal digit");
            break;
        }
        unit = unit << 4 | (uint32_t)(digit - digits);
    }
    return unit;
}

static uint32_t scan_code_point(scanner *s) {
    uint32_t unit = scan_code_unit(s), low = 0;
    if (unit >> 11 != 0xD800 >> 11) return unit;
    if (unit < 0xDC00 && strncmp(s->at, "\\u", 2) == 0) {
        s->at += 2;
        low = scan_code_unit(s);
    }
    if (low >> 10 != 0xDC00 >> 10) iso_scan_fail(s, "a whole surrogate pair");
    return 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
}

static char *put_utf8(char *to, uint32_t point) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(lead[following] | point >> 6 * following);
    while (following-- > 0) *to++ = (char)(0x80 | (point >> 6 * following & 0x3F));
    return to;
}

/* What follows a backslash. Its UTF-8 is never longer than the escape, so it fits in place. */
static uint32_t scan_escape(scanner *s) {
    static const char letters[] = "\"\\/bfnrtu", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = *s->at ? strchr(letters, *s->at) : NULL;
    if (!letter) {
        iso_scan_fail(s, "an escape");
        return 0;
    }
    s->at++;
    return *letter == 'u' ? scan_code_point(s) : (uint32_t)meanings[letter - letters];
}

static const char *scan_string(scanner *s, bool may_hold_nul) {
    char quote = peek(s);
    if (quote != '"' && !(s->is_python && quote == '\'')) iso_scan_fail(s, "a string");
    if (s->expected) return "";
    char *text = ++s->at, *to = text;
    while (!s->expected && *s->at != quote) {
        if ((uint8_t)*s->at < ' ') {
            iso_scan_fail(s, "the end of the string");
        } else if (*s->at != '\\') {
            *to++ = *s->at++;
        } else {
            s->at++;
            uint32_t point = scan_escape(s);
            if (point == 0 && !may_hold_nul) iso_scan_fail(s, "a name without \\u0000");
            if (!s->expected) to = put_utf8(to, point);
        }
    }
    if (s->expected) return "";
    s->at++;
    *to = '\0';
    return text;
}

const char *iso_scan_string(scanner *s) { return scan_string(s, false); }

const char *iso_scan_key(scanner *s) {
    const char *key = iso_scan_string(s);
    iso_scan_expect(s, ":");
    return key;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int64_t scan_count(scanner *s) {
    if (!is_digit(peek(s))) iso_scan_fail(s, "a whole number, 0 or more");
    int64_t value = 0;
    while (!s->expected && is_digit(*s->at)) {
        int digit = *s->at++ - '0';
        if (value > (INT64_MAX - digit) / 10)
            iso_scan_fail(s, "a number below 2^63");
        else
            value = value * 10 + digit;
    }
    if (s->is_python) (void)iso_scan_accept(s, "L"); /* Python 2's long */
    return value;
}

iso_dims iso_scan_dims(scanner *s, const char *closing) {
    iso_dims dims = {0};
    for (; iso_scan_item(s, closing, (size_t)dims.rank); dims.rank++) {
        int64_t value = scan_count(s);
        if (dims.rank < ISO_MAX_RANK) dims.at[dims.rank] = value;
    }
    return dims;
}

static void skip_scalar(scanner *s) {
    char next = peek(s);
    if (next == '"')
        (void)scan_string(s, true);
    else if (next == '-' || is_digit(next))
        s->at += strspn(s->at, "0123456789+-.eE");
    else if (!iso_scan_accept(s, "true") && !iso_scan_accept(s, "false") &&
             !iso_scan_accept(s, "null"))
        iso_scan_fail(s, "a value");
}

static void skip_value(scanner *s, int depth) {
    bool is_object = iso_scan_accept(s, "{");
    if (!is_object && !iso_scan_accept(s, "[")) {
        skip_scalar(s);
        return;
    }
    if (depth == MAX_HEADER_NESTING) iso_scan_fail(s, LESS_NESTING);
    for (size_t i = 0; iso_scan_item(s, is_object ? "}" : "]", i); i++) {
        if (is_object) {
            (void)scan_string(s, true);
            iso_scan_expect(s, ":");
        }
        skip_value(s, depth + 1);
    }
}

void iso_scan_skip(scanner *s) { skip_value(s, 0); }

iso_problem *iso_scan_finish(scanner *s) {
    (void)peek(s);
    if (s->at != s->end) iso_scan_fail(s, "its end");
    if (!s->expected) return NULL;
    if (s->expected == LESS_NESTING)
        return check_file_limit("the header's nesting", MAX_HEADER_NESTING + 1, MAX_HEADER_NESTING);
    const char *quote = s->expected[1] ? "" : "\"";
    return iso_problem_new(ISO_BAD_FORMAT, "the header is damaged: expected %s%s%s at its byte %td",
                           quote, s->expected, quote, s->at - s->start);
}
