/* What a stream can show, and text that is fitted to it. */
#ifndef TOOL_UTIL_TERMINAL_H
#define TOOL_UTIL_TERMINAL_H

#include <stdio.h>

#include "tool/util/buffer.h"

struct terminal {
    FILE *stream;
    size_t columns;   /* 0: lines may have any length */
    bool has_colour;  /* only on a terminal, and never under NO_COLOR or TERM=dumb */
    bool has_unicode; /* the locale is a UTF-8 one */
};

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_YELLOW, STYLE_GREEN, STYLE_CYAN };

/* COLUMNS overrides the width, also of a stream that is no terminal. */
struct terminal terminal_of(FILE *stream);

/* The escape sequence that starts a style, or "" without colour. STYLE_PLAIN ends any. */
const char *terminal_style(const struct terminal *terminal, enum style style);

/* The columns that valid UTF-8 takes, as from escape_plain(). */
size_t terminal_width(const char *text);

/* Appends `text`, which is escaped already, in at most `columns`. It gives up a C++ name's template
 * arguments and parameters first, and then the middle. */
void terminal_fit(const struct terminal *terminal, struct buffer *output, const char *text,
                  size_t columns);

/* Prints one paragraph, escaped and wrapped at spaces. */
void terminal_say(const struct terminal *terminal, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
/* The same, in a column to the right of `title`, which is chiri's own word. */
void terminal_say_titled(const struct terminal *terminal, enum style title_style, const char *title,
                         size_t title_columns, const char *text);

#endif
