/* The files in which the program names its code: its perf map and its jitdumps. A JIT announces a
 * jitdump by mapping it. Async-signal-safe, and for a thread inside the agent. */
#ifndef AGENT_JIT_FILES_H
#define AGENT_JIT_FILES_H

#include <sys/mman.h>

#include "agent/runtime/thread.h"
#include "common/jit/observer.h"

/* The session's. */
extern struct jit_observer jit_observer;

/* For the feature's hooks of the same names. */
void jit_files_load(void);
void jit_files_start(void);

void jit_files_watch_map(struct thread *thread, int64_t now_ns);

/* Finds mirrors of files, and the jitdumps that were mapped before the session, or by a raw system
 * call. When it is due, or `is_last`, it reads all of /proc/self/maps, and needs a large stack. */
void jit_files_search_mappings(struct thread *thread, int64_t now_ns, bool is_last);

void jit_files_notice_mapped(int descriptor);

/* For the wrappers of mmap, outside the agent. */
static inline void jit_files_before_mmap(int protection, int flags, int descriptor)
{
    if (UNLIKELY((protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS) && descriptor >= 0 &&
                 session->epoch))
        jit_files_notice_mapped(descriptor);
}

#endif
