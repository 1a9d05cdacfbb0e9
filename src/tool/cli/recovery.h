/* Profiles whose recorder was killed. */
#ifndef TOOL_CLI_RECOVERY_H
#define TOOL_CLI_RECOVERY_H

#include "tool/formats/load.h"

/* As load_file(), but `path` may also be a recording's folder, and a recording that was left
 * behind for `path` is saved there first. Says what it does on standard error. */
struct profile *recovery_load(const char *path, const struct load_options *options,
                              struct error *error);

/* Whether it is a folder, and not a recording's. */
bool recovery_is_window_folder(const char *path);
/* Adds to such a folder the windows that killed recorders left open. */
void recovery_save_windows(const char *path);

#endif
