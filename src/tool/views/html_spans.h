/* The page's table of spans, and what it says of those that were repeated. */
#ifndef TOOL_VIEWS_HTML_SPANS_H
#define TOOL_VIEWS_HTML_SPANS_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

/* Adds the keys spanRows and spanRepeats. Names are given by their numbers among the strings. */
void html_spans_add(struct buffer *json, const struct profile *profile);

#endif
