/* Columns of text, aligned and fitted to a terminal. */
#ifndef TOOL_VIEWS_TABLE_H
#define TOOL_VIEWS_TABLE_H

#include "tool/util/arena.h"
#include "tool/util/terminal.h"

enum column_kind {
    COLUMN_NUMBER,   /* aligned to the right, and always shown */
    COLUMN_OPTIONAL, /* the same, but given up when names would have too little room */
    COLUMN_NAME,     /* shortened to fit; a table has at most one */
    COLUMN_REMARK,   /* after the name: shortened or given up first */
};

struct column {
    const char *title;
    enum column_kind kind;
    const char *over_title; /* a line above the title, or NULL */
};

struct cell {
    const char *lead; /* dimmed and never shortened, as the branches of a tree */
    const char *text;
    enum style style;
};

/* All zeroes is an empty table. Add all columns, then the cells row by row. A column whose cells
 * are all empty is left out. */
struct table {
    VECTOR(struct column) columns;
    VECTOR(struct cell) cells;
    struct arena texts;
};

void table_add_column(struct table *table, const char *title, enum column_kind kind);
/* Texts are escaped and copied. */
void table_add(struct table *table, enum style style, const char *text);
void table_add_format(struct table *table, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
/* A number as `format` says, or an empty cell. */
void table_add_number(struct table *table, enum style style, bool is_shown, const char *format,
                      double number);
/* Gives the last cell its lead. */
void table_lead(struct table *table, const char *lead);

/* Prints the table and releases it. */
void table_print(struct table *table, const struct terminal *terminal);

#endif
