/* How every command gets the profile that it was given. */
#ifndef TOOL_CLI_INPUT_H
#define TOOL_CLI_INPUT_H

#include "tool/analysis/selection.h"
#include "tool/cli/arguments.h"
#include "tool/disasm/sources.h"
#include "tool/model/profile.h"

/* The options that input_open() reads, for a command's row. */
extern const struct option_spec input_options[];

/* Loads `path`, first finishing a recording that was left behind for it, and prints the profile's
 * warnings on standard error. */
struct profile *input_open(const struct arguments *arguments, const char *path,
                           struct error *error);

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
