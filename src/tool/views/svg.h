/* A flame graph with no script, for documents. */
#ifndef TOOL_VIEWS_SVG_H
#define TOOL_VIEWS_SVG_H

#include "tool/formats/format.h"

format_writer svg_write;

#endif
