/* A thread state's raw frames, from the leaf.
 *
 * One native call of the interpreter runs one or more Python frames: a run. Each run has a local
 * variable of that call on a list, and so its address, the anchor, tells the run's place on the
 * native stack. No symbol is needed. */
#ifndef COMMON_PYTHON_FRAMES_H
#define COMMON_PYTHON_FRAMES_H

#include "common/python/copy_format.h"
#include "common/python/target.h"

struct python_frame {
    uintptr_t code;
    uintptr_t instruction; /* as the frame has it */
};

enum python_step {
    PYTHON_STEP_FRAME,
    PYTHON_STEP_ANCHOR, /* ends the run of the frames since the last one, if there are any */
    PYTHON_STEP_GAP,    /* a copy has left frames out */
    PYTHON_STEP_CUT,    /* the stack goes on, too far to follow; the end comes next */
    PYTHON_STEP_END,
};

/* It may be copied, to read ahead. */
struct python_frames {
    const struct python_target *target;
    struct stack_window *memory;
    uintptr_t next;
    uintptr_t cframe;  /* of the present run, or 0 */
    uintptr_t run_end; /* the first frame of the run after it */
    size_t steps_left;
    /* For frames that come from a copy. */
    const struct python_copied_step *copied;
    size_t copied_count; /* as in struct python_copy */
    size_t position;
};

void python_frames_open(struct python_frames *frames, const struct python_target *target,
                        struct stack_window *memory, uintptr_t state);

/* `steps` has those that a copy kept of `count`. */
void python_frames_open_copy(struct python_frames *frames, const struct python_target *target,
                             const struct python_copied_step *steps, size_t count);

/* Sets `frame` or `anchor`. A frame that cannot be read has no code, and an anchor that is not
 * known is 0. */
enum python_step python_frames_next(struct python_frames *frames, struct python_frame *frame,
                                    uintptr_t *anchor);

/* After a frame that was garbage: goes on with the next run, if that can be found without it. */
void python_frames_abandon_run(struct python_frames *frames);

#endif
