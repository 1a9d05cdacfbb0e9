#include "common/ruby/memo.h"

static bool keys_equal(const struct ruby_frame_key *left, const struct ruby_frame_key *right)
{
    return ((left->pc ^ right->pc) | (left->iseq ^ right->iseq) | (left->flags ^ right->flags) |
            (left->link ^ right->link)) == 0;
}

/* The memory that naming will wait for is asked for here, for all frames at once. */
void ruby_memo_check(struct ruby_memo *memo, const struct ruby_reader *reader,
                     const struct ruby_frames *frames)
{
    size_t count = LESSER(frames->count, RUBY_MEMO_FRAMES);
    for (size_t depth = 0; depth < count; depth++) {
        __builtin_prefetch(&memo->frames[depth]);
        ruby_frames_prefetch(frames, frames->count - 1 - depth);
    }
    for (size_t depth = 0; depth < count; depth++) {
        struct ruby_memo_frame *kept = &memo->frames[depth];
        struct ruby_frame_key key = ruby_frames_key(frames, frames->count - 1 - depth);
        if (LIKELY(keys_equal(&key, &kept->key) && kept->spool == reader->spool &&
                   ruby_moment_trusts(&reader->moment, kept->generation, kept->is_old)))
            continue;
        kept->key = key;
        kept->word = 0;
        if (key.flags)
            ruby_methods_prefetch(reader, &key);
    }
}

void ruby_memo_keep(struct ruby_memo_frame *kept, const struct ruby_reader *reader,
                    const struct ruby_naming *naming, struct ruby_placing placing)
{
    if (!kept->key.flags || !naming->is_proven)
        return;
    kept->word = naming->word;
    kept->generation = reader->moment.generation;
    kept->placing = placing;
    kept->is_old = naming->is_old && !(kept->key.flags & RUBY_KEY_LEAVES_STACK);
    kept->spool = reader->spool;
}
