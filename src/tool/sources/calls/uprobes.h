/* Uprobes in place of breakpoints. One costs a call far less where the kernel can emulate the
 * instruction, and more where it must step over it. But it takes tens of milliseconds to remove, so
 * only a few threads that make many calls get one, and all stay until the end. */
#ifndef TOOL_SOURCES_CALLS_UPROBES_H
#define TOOL_SOURCES_CALLS_UPROBES_H

#include "tool/sources/calls/functions.h"
#include "tool/sources/kernel/copier.h"

/* Start with the first set. */
struct uprobes {
    const struct copier *copier; /* or NULL */
    int descriptors[COPY_PROBES][2];
    uint32_t count;
    bool has_failed;
};

/* Whether one is left, and would be the cheaper way for that function. */
bool uprobes_suit(const struct uprobes *uprobes, struct call_entry entry);

/* For a thread that is held at the entry. Its calls after that one are samples of the copier's with
 * the id `event`, and send the tracer's signal when the ring is filling. Returns the uprobe's
 * number, or -1. */
int uprobes_add(struct uprobes *uprobes, pid_t tid, struct call_entry entry, int64_t interval,
                uint64_t *event);

void uprobes_mute(const struct uprobes *uprobes, int number, bool is_muted);

/* Returns its calls. */
int64_t uprobes_stop(const struct uprobes *uprobes, int number);

void uprobes_close(struct uprobes *uprobes);

#endif
