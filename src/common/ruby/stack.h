/* Gives a thread's Ruby frames to the weave. From the thread's native walk:
 *
 *     ruby_context_read()        finds its execution context
 *     ruby_stack_ownership()     says whether that is still its own
 *     ruby_frames_open()         gives the raw frames
 *     ruby_stack_weave()         names them, and adds them in runs
 *     weave_splice()             makes one stack */
#ifndef COMMON_RUBY_STACK_H
#define COMMON_RUBY_STACK_H

#include "common/ruby/memo.h"

enum ruby_ownership { RUBY_NOT_OWN, RUBY_PERHAPS_OWN, RUBY_OWN };

/* A context is the thread's own when its innermost tag lies on the thread's stack. That is not so
 * for a Ruby thread that has ended, nor while fibers are being switched. */
enum ruby_ownership ruby_stack_ownership(const struct walk *walk,
                                         const struct ruby_context *context);

struct ruby_native_stack {
    const struct walk *walk;
    bool is_interrupted; /* as of the frame that the walk started from */
    frame_word vm_start; /* the word that the walk would give for the start of the VM's module */
    struct ruby_call_sites *call_sites; /* kept from one stack of the target to the next */
    struct ruby_memo *memo;             /* the same, but one thread's alone; may be NULL */
};

/* Takes some 24 KiB of stack. Of more frames than the weave has room for, both ends are kept. */
void ruby_stack_weave(const struct ruby_reader *reader, const struct ruby_frames *frames,
                      const struct ruby_native_stack *native, struct weave *weave);

#endif
