/* Checks what a caller asks for. With the region's lock; the results are those of the API. */
#ifndef AGENT_API_OPTIONS_H
#define AGENT_API_OPTIONS_H

#include "chiri/chiri.h"
#include "common/spool/recording.h"

/* Copies the caller's options, of whichever version, or NULL, into `options`. */
int options_read(const struct chiri_options *given, struct chiri_options *options,
                 struct recording_settings *settings);

/* Makes `path` absolute, since the program may change its folder, and checks that it can be
 * written. */
int options_find_output(const char *path, char absolute[static PATH_MAX]);

#endif
