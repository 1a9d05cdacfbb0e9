/* One thread's last frames with their names, by depth from the root. Successive stacks share most
 * of them, and a frame that is proven the same costs no look-up and no read of Ruby's heap.
 *
 * The proof is that the words of the VM's stack that decide the name are the same, and that the
 * collector cannot have given the addresses among them to other objects. It holds for each frame by
 * itself, whether or not the frame has returned in between, and in whichever fiber. */
#ifndef COMMON_RUBY_MEMO_H
#define COMMON_RUBY_MEMO_H

#include "common/ruby/methods.h"

enum { RUBY_MEMO_FRAMES = 1024 };

struct ruby_memo_frame {
    _Alignas(64) struct ruby_frame_key key;
    frame_word word;     /* 0: the frame has to be named */
    uint64_t generation; /* in which its objects were seen */
    struct ruby_placing placing;
    bool is_old;
    uint32_t spool; /* that knows the word */
};

/* Zeroes are an empty one. It is touched only as deep as stacks go. */
struct ruby_memo {
    struct ruby_memo_frame frames[RUBY_MEMO_FRAMES];
};

/* Brings the memo up to the present frames. Those that it keeps a word for are proven. */
void ruby_memo_check(struct ruby_memo *memo, const struct ruby_reader *reader,
                     const struct ruby_frames *frames);

/* The place of the frame at `index` from the top. NULL for the top frame, whose line is not told by
 * its pc, and for one that is too deep. */
static inline struct ruby_memo_frame *ruby_memo_at(struct ruby_memo *memo,
                                                   const struct ruby_frames *frames, size_t index)
{
    size_t depth = frames->count - 1 - index;
    return memo && index > 0 && depth < RUBY_MEMO_FRAMES ? &memo->frames[depth] : NULL;
}

/* After ruby_memo_check(), for a frame that has had to be named. */
void ruby_memo_keep(struct ruby_memo_frame *kept, const struct ruby_reader *reader,
                    const struct ruby_naming *naming, struct ruby_placing placing);

#endif
