/* What the rows of a report are: the KEY of --by, applied to a profile. */
#ifndef TOOL_ANALYSIS_GROUPING_H
#define TOOL_ANALYSIS_GROUPING_H

#include "tool/model/profile.h"

enum grouping_kind {
    BY_FUNCTION,
    BY_LINE,
    BY_FILE,
    BY_MODULE,
    BY_THREAD,
    BY_PROCESS,
    BY_CATEGORY,
    BY_CLASS,
    BY_HOLDER,
    BY_LABEL,
    BY_KIND_COUNT
};

/* The keys, as an option's choices. */
#define GROUPING_CHOICES "function line file module thread process category class holder label:"

struct grouping_key {
    enum grouping_kind kind;
    const char *label; /* for BY_LABEL */
    bool splits_lines; /* for BY_LINE: functions that share a line have a group each */
};

/* `key` points into `text`. */
bool grouping_parse(const char *text, struct grouping_key *key, struct error *error);
/* A column's title: "function", or the label's name. */
const char *grouping_title(struct grouping_key key);

struct group {
    const char *name;
    function_id function; /* of a function's group, or a line's costliest; else 0 */
    const char
        *sharers; /* the names of all that spent something on a line, if several; else NULL */
};

/* Group 0 holds what the key does not apply to. One of the two arrays is NULL. A frame of group 0
 * counts as its caller does. */
struct grouping {
    struct grouping_key key;
    VECTOR(struct group) groups;
    uint32_t *of_frame;
    uint32_t *of_sample;
    struct arena names;
};

/* The profile must outlive the grouping. Functions that differ only in their module's path or build
 * id are one group, so that runs on several hosts add up. */
struct grouping grouping_create(const struct profile *profile, struct grouping_key key);
void grouping_free(struct grouping *grouping);

/* For a grouping of frames, the group that each stack ends in. The caller frees the array. */
uint32_t *grouping_of_stacks(const struct profile *profile, const struct grouping *grouping);

/* For a grouping of frames, each function's group, or 0 if it has many. The caller frees it. */
uint32_t *grouping_of_functions(const struct profile *profile, const struct grouping *grouping);

#endif
