/* The call graph, for Graphviz. */
#ifndef TOOL_VIEWS_DOT_H
#define TOOL_VIEWS_DOT_H

#include "tool/formats/format.h"

/* The heaviest functions and the calls between them, in the profile's default metric. */
format_writer dot_write;

#endif
