/* The environment that the program gets: chiri's own, with a few changes. */
#ifndef TOOL_SOURCES_LAUNCH_ENVIRONMENT_H
#define TOOL_SOURCES_LAUNCH_ENVIRONMENT_H

#include "tool/util/vector.h"

struct environment {
    VECTOR(char *) entries; /* followed by NULL */
};

void environment_inherit(struct environment *environment);
void environment_free(struct environment *environment);

/* NULL when it is not set. */
const char *environment_get(const struct environment *environment, const char *name);
void environment_set(struct environment *environment, const char *name, const char *value);
/* Puts `item` at the front of a list such as LD_PRELOAD, unless it is there. */
void environment_prepend(struct environment *environment, const char *name, const char *item,
                         char separator);

#endif
