/* The lines about a whole run that the summary and info share. Each prints nothing where the
 * profile has nothing to say. */
#ifndef TOOL_VIEWS_OVERVIEW_H
#define TOOL_VIEWS_OVERVIEW_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* Times, memory and faults; quality; and whatever the profile's modes add. */
void overview_print(const struct terminal *terminal, const struct profile *profile);

/* The profile's notes of up to this level, and the mend for each flaw of quality that matters. */
void overview_print_advice(const struct terminal *terminal, const struct profile *profile,
                           enum note_level highest);

/* One line of the overview, under its title. */
void overview_print_line(const struct terminal *terminal, const char *title, const char *format,
                         ...) PRINTF_LIKE(3);

#endif
