/* The source and assembly that a page carries. They have no costs: the viewer works those out, so
 * that they follow its filters. */
#ifndef TOOL_VIEWS_HTML_LISTINGS_H
#define TOOL_VIEWS_HTML_LISTINGS_H

#include "tool/disasm/sources.h"
#include "tool/util/buffer.h"

/* Appends to the open JSON object a member for each of the functions that matter most. */
void html_listings_add(struct buffer *json, const struct profile *profile, struct sources *sources);

#endif
