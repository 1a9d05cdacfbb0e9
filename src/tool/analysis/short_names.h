/* Paths and names as people read them where there is little room. */
#ifndef TOOL_ANALYSIS_SHORT_NAMES_H
#define TOOL_ANALYSIS_SHORT_NAMES_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

/* For a path in a gem or a package, appends the package's name and the path within it, as in
 * "json/json/common.rb". Otherwise returns false. The path may go on, as with ":12". */
bool short_names_add_package_path(struct buffer *output, const struct profile *profile,
                                  const char *path);

/* Appends the last part of the path, after its package's name if it has one. */
void short_names_add_file(struct buffer *output, const struct profile *profile, const char *path);

/* Appends a function's name. The code at the top of a file has the same name in every file, so the
 * file follows it. */
void short_names_add_function(struct buffer *output, const struct profile *profile,
                              function_id function);

/* For a process's command line that names files, appends the program, those files and the id at its
 * end, as in "cc1 .. src/parse.c .. (1234)". Otherwise returns false. */
bool short_names_add_command(struct buffer *output, const char *line);

#endif
