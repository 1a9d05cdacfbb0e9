/* libchiri-gperftools: what its two profilers share. They come and go independently, on the agent's
 * one session. That samples time whenever it follows the heap, so that the CPU profiler can start
 * without disturbing it: a CPU profile is the samples between two moments. */
#ifndef AGENT_COMPAT_GPERFTOOLS_H
#define AGENT_COMPAT_GPERFTOOLS_H

#include "common/spool/recording.h"

/* Guards all of the drop-in. False, without the lock, in a handler that has interrupted its holder.
 */
bool dropin_lock(void);
/* For hooks and handlers, whose thread the holder may be waiting for. */
bool dropin_try_lock(void);
void dropin_unlock(void);

enum dropin_need { DROPIN_NEEDS_CPU = 1, DROPIN_NEEDS_HEAP = 2 };

/* With the lock, outside handlers. The session begins anew if it has to. A killed process leaves it
 * to `chiri report OUTPUT`. */
bool dropin_need(enum dropin_need need, const char *output);
void dropin_release(enum dropin_need need);
/* The period of the session's samples. */
int64_t dropin_period_ns(void);

/* Makes `path` absolute, since the program may change its folder. Async-signal-safe. */
bool dropin_absolute_path(char absolute[static PATH_MAX], const char *path, const char *suffix);

/* The path that a variable such as CPUPROFILE gives this process; false when it is not set. */
bool dropin_path_from(const char *variable, char path[static PATH_MAX]);
int64_t dropin_number_from(const char *variable, int64_t otherwise);
/* Installs the handler for the signal that a variable names. False when it is not set. */
bool dropin_handle_signal_from(const char *variable, void (*handler)(int));
/* A variable has asked for a profile, and there is no report that could say why there is none. */
void dropin_complain(const char *variable, const char *cause);

/* The profilers' sides. All but the first two are called with the lock. */
void cpu_profiler_load(void);
void heap_profiler_load(void);
void cpu_profiler_flush(void);
void cpu_profiler_forget(void);
void heap_profiler_rename_for_child(void);

#endif
