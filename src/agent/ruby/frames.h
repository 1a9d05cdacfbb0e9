/* Reads the control frames of an execution context. Async-signal-safe. */
#ifndef AGENT_RUBY_FRAMES_H
#define AGENT_RUBY_FRAMES_H

#include "agent/ruby/read.h"

struct ruby_frames {
    struct ruby_context context;
    size_t count;
    /* Reads what may be stale: environments on the heap, and all of another thread's frames. */
    struct stack_window *memory;
    bool is_own; /* the calling thread runs this context */
};

/* A frame that runs a method or a block. Its objects have not been looked at. */
struct ruby_frame {
    ruby_value iseq;   /* 0 for a method written in C */
    ruby_value method; /* as in struct ruby_environment */
    uintptr_t pc;
    bool is_defined_method; /* it is the block that define_method made the method from */
    bool starts_run;        /* it is the first frame of a run of vm_exec */
};

void ruby_frames_open(struct ruby_frames *frames, const struct ruby_context *context,
                      struct stack_window *memory, bool is_own);

/* `index` counts from the top. False for the VM's own frames, and for one that is half pushed. */
bool ruby_frames_get(const struct ruby_frames *frames, size_t index, struct ruby_frame *frame);

#endif
