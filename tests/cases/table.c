#include "table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_abort(void *pointer) {
    if (!pointer) abort();
    return pointer;
}

static char *parse_word(const char **text) {
    bool quoted = **text == '"';
    size_t length = strcspn(*text + quoted, quoted ? "\"" : " )]}\n");
    char *word = or_abort(strndup(*text + quoted, length));
    *text += length + (quoted ? 2 : 0);
    return word;
}

static term parse(const char **text) {
    *text += strspn(*text, " ");
    if (!strchr("([{", **text)) return (term){.word = parse_word(text)};
    term t = {.bracket = *(*text)++};
    if (t.bracket == '(') t.word = parse_word(text);
    while (!strchr(")]}", **text)) {
        t.parts = or_abort(realloc(t.parts, sizeof(term) * (size_t)(t.count + 1)));
        t.parts[t.count++] = parse(text);
    }
    ++*text;
    return t;
}

#ifndef TABLE_PATH
#define TABLE_PATH "/tests/cases/table.txt"
#endif

table the_table(void) {
    static table loaded;
    if (loaded.cases) return loaded;
    FILE *file = or_abort(fopen(ISO_ROOT TABLE_PATH, "r"));
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, file) > 0) {
        loaded.cases = or_abort(realloc(loaded.cases, sizeof(table_case) * (loaded.count + 1)));
        table_case *c = &loaded.cases[loaded.count++];
        const char *text = line;
        c->line = (int)loaded.count;
        c->expression = parse(&text);
        c->answer = parse(&text);
    }
    free(line);
    fclose(file);
    return loaded;
}

bool is_named(const term *t, const char *word) { return t->word && strcmp(t->word, word) == 0; }

/* Through double, as JavaScript reads it. */
float float_of(const term *t) { return (float)strtod(t->word, NULL); }

int64_t integer_of(const term *t) { return strtoll(t->word, NULL, 10); }

const term *option_of(const term *options, const char *name) {
    for (int i = 0; i < options->count; i += 2)
        if (is_named(&options->parts[i], name)) return &options->parts[i + 1];
    return NULL;
}
