/* What the reports and the summary say about spans. */
#ifndef TOOL_VIEWS_SPANS_H
#define TOOL_VIEWS_SPANS_H

#include "tool/analysis/span_repeats.h"
#include "tool/util/terminal.h"
#include "tool/views/report_options.h"

/* The report of --spans. */
bool spans_view_print(const struct terminal *terminal, const struct profile *profile,
                      const struct report_options *options, struct error *error);

/* For another report of a profile in which spans were chosen: which they are, and what ran many
 * times in them. They add nothing to any other. */
void spans_view_print_chosen(const struct terminal *terminal, const struct profile *profile);
void spans_view_add_chosen_json(struct buffer *json, const struct profile *profile);

/* The summary's table of outermost spans. Returns the name of the one to look into, or NULL. */
const char *spans_view_print_summary(const struct terminal *terminal,
                                     const struct profile *profile);

/* How often it ran, and from where, in words. */
void spans_view_describe_runs(struct buffer *text, const struct profile *profile,
                              const struct repeat *repeat);
void spans_view_describe_line(struct buffer *text, const struct profile *profile,
                              const struct repeat *repeat, size_t line);

#endif
