/* What a thread keeps of its last stack, to make the next one cheap. A memo checks itself, so it
 * stays from one session, spool or thread to the next. */
#ifndef AGENT_RUNTIME_MEMOS_H
#define AGENT_RUNTIME_MEMOS_H

#include "agent/runtime/thread.h"
#include "common/ruby/memo.h"

struct thread_memos {
    struct walk_memo walk;
    struct ruby_memo ruby;
};

_Static_assert(sizeof(struct thread) % _Alignof(struct thread_memos) == 0, "they follow it");

static inline struct thread_memos *thread_memos(struct thread *thread)
{
    return (struct thread_memos *)(thread + 1);
}

#endif
