/* The table of cases, parsed. README.md has its format. */
#ifndef ISO_TESTS_CASES_TABLE_H
#define ISO_TESTS_CASES_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct term {
    char bracket; /* '(' for a call, '[' for a list, '{' for options, 0 for a word */
    char *word;   /* the word itself, or the name of the call */
    struct term *parts;
    int count;
} term;

typedef struct table_case {
    int line;
    term expression, answer;
} table_case;

typedef struct table {
    table_case *cases;
    size_t count;
} table;

/* Read once, and kept until the process ends. */
table the_table(void);

bool is_named(const term *t, const char *word);
float float_of(const term *t);
int64_t integer_of(const term *t);
/* NULL if the options leave it out. */
const term *option_of(const term *options, const char *name);

#endif
