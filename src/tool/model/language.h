/* The languages that interpreted functions are written in, and the words that reports have for
 * them. Profiles store these numbers: add at the end. */
#ifndef TOOL_MODEL_LANGUAGE_H
#define TOOL_MODEL_LANGUAGE_H

#include "tool/model/profile.h"

enum language_id { LANGUAGE_RUBY, LANGUAGE_PYTHON, LANGUAGE_COUNT };

struct language {
    const char *name;
    /* Its choice of --frames, and the name of the fact that holds its version once its frames have
     * been read. */
    const char *keyword;
    const char *category;     /* the name of CATEGORY_INTERPRETED */
    const char *other_frames; /* stands for a stack that has none of its frames */
    const char *lines_key;    /* of its lines in the JSON of --peek */
    const char *built_in;     /* how the paths of the interpreter's own source files start */
    const char
        *sources; /* shell patterns for the files that tell its frames in other tools' profiles */
    /* Shell patterns, with spaces between, for the paths of its packages and standard library. */
    const char *library_paths;
    const char *installed_paths; /* the same, for those whose source may be shown unasked */
    const char *file_body;       /* the name of the code at the top of a file that another loads */
    const char *folder_file;     /* the name of the file that stands for its folder, or NULL */
    /* The file of code from the command line, if libraries' generated code has it too; or NULL. */
    const char *command_file;
    /* Patterns for the VM's functions that stand for its phases without code, such as start-up. */
    const char *phases;
};

extern const struct language languages[LANGUAGE_COUNT];

/* NULL for a function that is not interpreted. */
const struct language *language_of_function(const struct function *function);

/* The first whose frames chiri read as it recorded, or NULL. */
const struct language *language_recorded(const struct profile *profile);

/* The one whose words a report uses: that, or that of an imported frame, or else the first. */
const struct language *language_of_profile(const struct profile *profile);

const char *language_category_name(const struct profile *profile, enum category category);

#endif
