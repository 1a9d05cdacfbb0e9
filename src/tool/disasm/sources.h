/* The text of a profile's source files: embedded, or read from disk and checked against what the
 * profile remembers of them. Each file is read once, and only if source_access.h allows it. */
#ifndef TOOL_DISASM_SOURCES_H
#define TOOL_DISASM_SOURCES_H

#include "tool/model/profile.h"

enum { TAB_COLUMNS = 8 };

enum source_state {
    SOURCE_MISSING,
    SOURCE_WITHHELD,  /* it is there, but the user has not pointed at it */
    SOURCE_SAME,      /* as it was when the profile was made */
    SOURCE_UNCHECKED, /* the profile does not remember it */
    SOURCE_CHANGED,   /* since the profile was made */
    SOURCE_NEWER,     /* it had already been changed since it was compiled or loaded */
};

struct source_text {
    const char *path; /* where it was read or looked for */
    enum source_state state;
    VECTOR(const char *) lines;
};

struct sources;

/* The profile must outlive it. The working folder counts as pointed at. */
struct sources *sources_create(const struct profile *profile);
void sources_free(struct sources *sources);

/* `rule` is OLD=NEW: a path that starts with the folder OLD is looked for in NEW. An empty OLD
 * stands for all relative paths. Add rules before the first look-up; the first that finds a file
 * wins. */
bool sources_add_map(struct sources *sources, const char *rule, struct error *error);

/* The user named `path`, which is the profile or its binary: so its folder is pointed at too. */
void sources_point_at(struct sources *sources, const char *path);

/* The path of the first file that was withheld so far, or NULL; and how many were. */
const char *sources_withheld(const struct sources *sources, size_t *count);

/* It lives as long as `sources`. */
const struct source_text *sources_get(struct sources *sources, string_id path);

/* Without its line ending; NULL when the file has no such line. Lines count from 1. */
static inline const char *source_text_line(const struct source_text *text, uint32_t number)
{
    return number >= 1 && number <= text->lines.count ? text->lines.items[number - 1] : NULL;
}

#endif
