/* Labels, looked up for all label sets at once. */
#ifndef TOOL_ANALYSIS_LABELS_H
#define TOOL_ANALYSIS_LABELS_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

bool labels_exist(const struct profile *profile, const char *key);
/* The same, with an error that lists the labels that do exist. */
bool labels_require(const struct profile *profile, const char *key, struct error *error);

/* For each label set, its value of `key`, or 0. The caller frees the array. */
string_id *labels_values(const struct profile *profile, const char *key);

/* The distinct keys, followed by 0. The caller frees the array. */
string_id *labels_keys(const struct profile *profile);

#endif
