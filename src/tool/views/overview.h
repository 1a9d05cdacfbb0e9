/* The lines about a whole run that the summary and info share. Each prints nothing where the
 * profile has nothing to say. */
#ifndef TOOL_VIEWS_OVERVIEW_H
#define TOOL_VIEWS_OVERVIEW_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* Times, memory and faults; quality; and whatever the profile's modes add. */
void overview_print(const struct terminal *terminal, const struct profile *profile);

/* Of those, the line that says what the threads were doing, under another title. */
void overview_print_states(const struct terminal *terminal, const struct profile *profile,
                           const char *title);

/* The profile's notes, and advice on each important flaw in its quality. */
void overview_print_advice(const struct terminal *terminal, const struct profile *profile);
/* The same without the warnings. */
void overview_print_hints(const struct terminal *terminal, const struct profile *profile);

/* One line of the overview, under its title. */
void overview_print_line(const struct terminal *terminal, const char *title, const char *format,
                         ...) PRINTF_LIKE(3);

#endif
