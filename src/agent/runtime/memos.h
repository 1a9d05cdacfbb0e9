/* What a thread keeps of its last stack, to make the next one cheap. A memo checks itself, so it
 * stays from one session, spool or thread to the next. */
#ifndef AGENT_RUNTIME_MEMOS_H
#define AGENT_RUNTIME_MEMOS_H

#include "common/ruby/memo.h"

struct thread_memos {
    struct walk_memo walk;
    struct ruby_memo ruby;
};

struct thread;
struct thread_memos *thread_memos(struct thread *thread);

#endif
