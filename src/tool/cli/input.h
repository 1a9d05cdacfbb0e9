/* How every command gets the profile that it was given. */
#ifndef TOOL_CLI_INPUT_H
#define TOOL_CLI_INPUT_H

#include "tool/analysis/selection.h"
#include "tool/analysis/time_range.h"
#include "tool/cli/arguments.h"
#include "tool/disasm/sources.h"
#include "tool/model/profile.h"

/* The options that input_open() reads, for a command's row. */
extern const struct option_spec input_options[];

/* Loads `path`, a file or a folder of windows, within --since and --until. It first finishes a
 * recording that was left behind for it, and prints the profile's warnings on standard error. */
struct profile *input_open(const struct arguments *arguments, const char *path,
                           struct error *error);

struct time_bounds input_bounds(const struct arguments *arguments);
/* input_open() within other bounds, in order to show `metric` (NULL: the default). */
struct profile *input_open_part(const struct arguments *arguments, const char *path,
                                struct time_bounds bounds, const char *metric, struct error *error);

/* The last part of `path`, also of "profiles/" or ".". The caller frees it. */
char *input_name(const char *path);

/* --metric, the filters, --frames and --allocators, for a command's row beside input_options. */
extern const struct option_spec selection_options[];

/* `frames` applies without --frames. The caller frees selection->filters, whatever the result. */
bool input_selection(const struct arguments *arguments, enum frame_choice frames,
                     struct selection *selection, struct error *error);

/* input_open(), and then the selection: the profile's default_metric is the one to show. */
struct profile *input_open_selected(const struct arguments *arguments, const char *path,
                                    enum frame_choice frames, struct error *error);

/* The same two for commands that show no timeline. They are quicker: events may be left out. */
struct profile *input_open_totals(const struct arguments *arguments, const char *path,
                                  struct error *error);
struct profile *input_open_selected_totals(const struct arguments *arguments, const char *path,
                                           enum frame_choice frames, struct error *error);

/* The sources of the profile that was read from `path`, under --source-map and --binary. NULL on an
 * error. */
struct sources *input_sources(const struct arguments *arguments, const char *path,
                              const struct profile *profile, struct error *error);

#endif
