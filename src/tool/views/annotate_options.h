/* How much of a function annotate shows. */
#ifndef TOOL_VIEWS_ANNOTATE_OPTIONS_H
#define TOOL_VIEWS_ANNOTATE_OPTIONS_H

#include <stdbool.h>

struct annotate_options {
    bool with_instructions;
    bool shows_all; /* else long stretches without cost are left out */
};

#endif
