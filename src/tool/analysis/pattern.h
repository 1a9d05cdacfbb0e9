/* The REGEX of the command line: a POSIX extended expression, found anywhere in a name. It may use
 * \d, and begin with (?i) to ignore case. Bracketed names, such as [kernel], are text wherever they
 * stand in it. A pattern that is exactly the name of one of the profile's functions is text too. */
#ifndef TOOL_ANALYSIS_PATTERN_H
#define TOOL_ANALYSIS_PATTERN_H

#include <regex.h>

#include "tool/model/profile.h"

/* An extended expression, valid in JavaScript too, for the names that chiri puts in brackets. */
extern const char pattern_bracketed_names[];

/* `option` is for the message, as in "--focus". Release `regex` with regfree(). */
bool pattern_compile(regex_t *regex, const struct profile *profile, const char *pattern,
                     const char *option, struct error *error);
bool pattern_matches(const regex_t *regex, const char *text);
bool pattern_matches_whole(const regex_t *regex, const char *text);

/* For each function, whether its name matches. The caller frees the array. NULL on an error. */
bool *pattern_match_functions(const struct profile *profile, const char *pattern,
                              const char *option, struct error *error);

/* The same, but a function also matches by its place: by the whole name of its gem, library or
 * source file, or by a part of its path that has a slash. A bare word is not looked for in paths,
 * where it would find the folder that the whole program is in. */
bool *pattern_match_code(const struct profile *profile, const char *pattern, const char *option,
                         struct error *error);

#endif
