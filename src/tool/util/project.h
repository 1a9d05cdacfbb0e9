/* Which files a user has pointed at by naming a folder, or by working in it. Hidden files, and
 * those in hidden folders, are never among them. `real_path` is as realpath() gives it. */
#ifndef TOOL_UTIL_PROJECT_H
#define TOOL_UTIL_PROJECT_H

#include <stdbool.h>

/* Whether the file is anywhere beneath `folder`. */
bool project_folder_holds(const char *folder, const char *real_path);

/* Whether it is in the project that `folder` belongs to: beneath it, or in the same Git checkout.
 * Of the home folder, those above it and shared ones such as /tmp, only their own files count. */
bool project_holds(const char *folder, const char *real_path);

#endif
