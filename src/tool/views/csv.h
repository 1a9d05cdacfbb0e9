/* The flat report, for a spreadsheet. */
#ifndef TOOL_VIEWS_CSV_H
#define TOOL_VIEWS_CSV_H

#include "tool/formats/format.h"

/* One row for each function, or each line, in the profile's default metric. */
format_writer csv_write;

#endif
