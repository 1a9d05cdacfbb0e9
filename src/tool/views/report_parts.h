/* What the shapes of report share. */
#ifndef TOOL_VIEWS_REPORT_PARTS_H
#define TOOL_VIEWS_REPORT_PARTS_H

#include "tool/analysis/relations.h"
#include "tool/util/json_writer.h"
#include "tool/views/report_options.h"
#include "tool/views/table.h"

struct report {
    const struct terminal *terminal;
    const struct profile *profile;
    struct report_options options; /* the key is settled */
    const char *unit;
    int64_t whole;
    bool has_calls;
    const uint8_t *inlining; /* for each function */
};

void report_flat(const struct report *report);
void report_tree(const struct report *report);
bool report_peek(const struct report *report, struct error *error);

/* How many of `count` rows to show; `usual` applies to text without --limit. */
size_t report_limit(const struct report *report, size_t count, size_t usual);

/* What the numbers are, followed by a blank line. */
void report_print_heading(const struct report *report);

/* These add a cell, which is blank for 0. A heavy share stands out unless `style` is given. */
void report_add_value(const struct report *report, struct table *table, enum style style,
                      int64_t value);
void report_add_share(const struct report *report, struct table *table, enum style style,
                      int64_t value);
void report_add_calls(const struct report *report, struct table *table, enum style style,
                      int64_t calls);

/* Adds the cell with a row's name, and its marks. A line may be followed by its function. */
void report_add_name(const struct report *report, struct table *table, enum style style,
                     const struct row *row, bool with_function, bool is_recursive);

const char *report_function_name(const struct report *report, function_id function);
const char *report_module_name(const struct report *report, function_id function);

/* The contract's object, up to and including the bracket that opens its rows. */
void report_open_json(const struct report *report, struct buffer *json);
/* Starts an element of an array: all but its closing brace, so that more keys can follow. */
void report_open_json_row(const struct report *report, struct buffer *json, const struct row *row);
void report_add_json_relations(const struct report *report, struct buffer *json, const char *key,
                               const struct relations *relations, uint32_t subject);
/* Closes the rows and the object, prints them and releases `json`. */
void report_close_json(const struct report *report, struct buffer *json);

#endif
