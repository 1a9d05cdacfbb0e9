/* A thread that cuts a window from a recording every `settings.window_ns`. */
#ifndef TOOL_SOURCES_WINDOW_TIMER_H
#define TOOL_SOURCES_WINDOW_TIMER_H

#include "tool/sources/launch/run.h"

struct window_timer;

/* `shared` is the recording's mapping. It and `folder` must last until window_timer_stop(). With
 * `awaits_spool` no window is cut before there is one: only a spool names an event's metric. */
struct window_timer *window_timer_start(const char *folder, struct recording *shared,
                                        struct window_options options, bool awaits_spool,
                                        struct error *error);

/* Cuts no more; waits for a cut that is under way. */
void window_timer_stop(struct window_timer *timer);

/* After window_timer_stop(): cuts the last window, which is added to `profile`. The recording may
 * have moved to another folder. */
bool window_timer_finish(struct window_timer *timer, const char *folder, struct profile *profile,
                         struct error *error);

/* After window_timer_stop(). NULL is allowed. */
void window_timer_free(struct window_timer *timer);

#endif
