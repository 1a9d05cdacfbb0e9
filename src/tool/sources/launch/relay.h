/* chiri stands between the program and whatever started it: a shell or a supervisor. The relay
 * takes every signal that chiri can catch, and makes chiri stop when the program does. */
#ifndef TOOL_SOURCES_LAUNCH_RELAY_H
#define TOOL_SOURCES_LAUNCH_RELAY_H

#include <signal.h>
#include <sys/signalfd.h>

#include "common/base/compiler.h"

/* What chiri was started with, and the program must start with too. */
struct inherited_signals {
    uint64_t mask;
    struct sigaction child_action;
};

/* Blocks all signals. Returns a descriptor from which they are read, or -1 with errno set. */
int relay_open(struct inherited_signals *inherited);
void relay_restore(const struct inherited_signals *inherited);

/* The next signal that is meant for the program, and not about chiri's own work; or false. */
bool relay_next(int descriptor, struct signalfd_siginfo *signal);

/* Whether it is one that a terminal sends to a whole process group. */
bool relay_is_from_terminal(const struct signalfd_siginfo *signal);

/* Sends it to `program`, unless that has had it too. */
void relay_pass_on(const struct signalfd_siginfo *signal, pid_t program);

/* Stops chiri with that signal, and returns when it is continued. */
void relay_stop(int number);

/* If chiri's child has stopped, does so too, since a shell waits for that. Returns when either is
 * continued, or at `deadline_ns` unless that is 0. */
void relay_stop_with(pid_t child, int64_t deadline_ns);

#endif
