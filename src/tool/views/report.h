/* The text and JSON reports, all of the profile's default metric. */
#ifndef TOOL_VIEWS_REPORT_H
#define TOOL_VIEWS_REPORT_H

#include "tool/util/terminal.h"
#include "tool/views/report_options.h"

bool report_print(const struct terminal *terminal, const struct profile *profile,
                  const struct report_options *options, struct error *error);

#endif
