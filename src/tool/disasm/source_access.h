/* Which local files may be shown as a profile's sources. A profile can name any path, and whoever
 * made it may get to see the page, so naming a file is not enough. docs/privacy.md has the rules.
 */
#ifndef TOOL_DISASM_SOURCE_ACCESS_H
#define TOOL_DISASM_SOURCE_ACCESS_H

#include "tool/model/profile.h"
#include "tool/util/word_map.h"

/* For one profile. Start with all zeroes. */
struct source_access {
    VECTOR(const char *) folders;  /* that the user pointed at */
    VECTOR(const char *) compiled; /* the sources of the binaries in `read_modules` */
    struct word_map read_modules;
    struct word_map missed_hashes;
    struct arena arena;
};

struct source_candidate {
    string_id path; /* as the profile has it */
    const char *real_path;
    const char *text;
    const char *mapped_folder; /* the NEW of the --source-map that led to it, or NULL */
    bool has_hash;             /* the profile remembers its size and hash */
    bool matches_hash;
};

void source_access_add_folder(struct source_access *access, const char *folder);
bool source_access_allows(struct source_access *access, const struct profile *profile,
                          const struct source_candidate *file);
void source_access_free(struct source_access *access);

#endif
