/* A function's source and machine code, with their costs in the margin. */
#ifndef TOOL_VIEWS_ANNOTATE_H
#define TOOL_VIEWS_ANNOTATE_H

#include "tool/disasm/listing.h"
#include "tool/util/terminal.h"
#include "tool/views/annotate_options.h"

/* `wanted` is a name as reports show it, a mangled one, or a name without its parameters, template
 * arguments or namespaces; FILE: or MODULE: may come first. When that is not exactly one function
 * with samples, the error lists the nearest names. */
bool annotate_find_function(const struct profile *profile, const char *wanted,
                            function_id *function, struct error *error);

/* The functions with samples that a REGEX matches, the busiest first, and then 0. The caller frees
 * the array. NULL on an error. */
function_id *annotate_find_matches(const struct profile *profile, const char *pattern,
                                   struct error *error);

/* Whether the two are one JavaScript function as different compilers of V8 made it. */
bool annotate_are_tiers(const struct profile *profile, const struct function *left,
                        const struct function *right);

/* Prints the function's cost in the profile's default_metric. `sources` is the profile's. */
void annotate_print(const struct terminal *terminal, const struct profile *profile,
                    struct sources *sources, function_id function, struct annotate_options options);

#endif
