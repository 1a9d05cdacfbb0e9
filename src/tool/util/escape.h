/* Names from a profile are arbitrary bytes. These keep them text wherever they go.
 *
 * All give valid UTF-8. A byte that is not UTF-8 becomes the four characters \xNN, so that
 * distinct names stay distinct. */
#ifndef TOOL_UTIL_ESCAPE_H
#define TOOL_UTIL_ESCAPE_H

#include "tool/util/buffer.h"

/* For terminals and line-based formats: control characters, newlines and the marks that reorder
 * text become \xNN too. */
void escape_plain(struct buffer *output, const char *text);
/* The same, with the five characters of HTML and XML markup as entities. */
void escape_markup(struct buffer *output, const char *text);
/* A JSON string, with its quotes. It is safe inside an HTML script element. */
void escape_json(struct buffer *output, const char *text);
/* One word of a shell command that is shown to be pasted: quoted where it needs to be. */
void escape_shell(struct buffer *output, const char *text);

/* Decodes one character and returns its length in bytes, or 0 if `text` does not start with one. */
size_t utf8_decode(const char *text, uint32_t *character);

#endif
