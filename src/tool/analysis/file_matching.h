/* Which source files of two profiles are one file, though they were in different folders. */
#ifndef TOOL_ANALYSIS_FILE_MATCHING_H
#define TOOL_ANALYSIS_FILE_MATCHING_H

#include "tool/model/profile.h"

/* For each string of the first profile that is a file's path, that file's path in the second; or 0.
 * Equal paths match first, and then those whose ends agree the most. The caller frees the array. */
string_id *file_matching_create(const struct profile *const profiles[2]);

#endif
