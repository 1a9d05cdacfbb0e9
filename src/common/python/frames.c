#include "common/python/frames.h"

#include "common/python/threads.h"

enum { MAX_STEPS = 1 << 15 };

/* The last of the list lies in the thread state, and belongs to no run. */
static void begin_run(struct python_frames *frames, uintptr_t cframe)
{
    const struct python_layout *layout = &frames->target->layout;
    uintptr_t previous = python_read_word(frames->memory, cframe + layout->cframe_previous);
    frames->cframe = previous ? cframe : 0;
    if (!previous)
        frames->run_end = 0;
    else if (python_is_at_least(frames->target, 11))
        frames->run_end = python_read_word(frames->memory, previous + layout->cframe_frame);
    else if (frames->next)
        frames->run_end = python_read_word(frames->memory, frames->next + layout->frame_previous);
}

void python_frames_open(struct python_frames *frames, const struct python_target *target,
                        struct stack_window *memory, uintptr_t state)
{
    *frames = (struct python_frames){ .target = target,
                                      .memory = memory,
                                      .next = python_state_frame(target, memory, state),
                                      .steps_left = MAX_STEPS };
    if (target->layout.thread_cframe)
        begin_run(frames, python_read_word(memory, state + target->layout.thread_cframe));
}

void python_frames_open_copy(struct python_frames *frames, const struct python_target *target,
                             const struct python_copied_step *steps, size_t count)
{
    *frames = (struct python_frames){ .target = target, .copied = steps, .copied_count = count };
}

static enum python_step next_in_copy(struct python_frames *frames, struct python_frame *frame,
                                     uintptr_t *anchor)
{
    if (frames->position == frames->copied_count)
        return PYTHON_STEP_END;
    if (frames->position == PYTHON_COPY_END_STEPS && frames->copied_count > PYTHON_COPY_MAX_STEPS) {
        frames->position = frames->copied_count - PYTHON_COPY_END_STEPS;
        return PYTHON_STEP_GAP;
    }
    struct python_copied_step step = frames->copied[python_copy_slot(frames->position++)];
    *frame = (struct python_frame){ step.code, step.instruction };
    *anchor = step.instruction;
    if (step.code == PYTHON_COPY_CUT)
        return PYTHON_STEP_CUT;
    return step.code == PYTHON_COPY_ANCHOR ? PYTHON_STEP_ANCHOR : PYTHON_STEP_FRAME;
}

static bool is_on_c_stack(const struct python_frames *frames, uintptr_t frame)
{
    uint8_t owner;
    size_t offset = frames->target->layout.frame_owner;
    return offset && window_read(frames->memory, frame + offset, &owner, sizeof owner) &&
           owner >= PYTHON_FIRST_OWNER_ON_C_STACK;
}

enum python_step python_frames_next(struct python_frames *frames, struct python_frame *frame,
                                    uintptr_t *anchor)
{
    const struct python_layout *layout = &frames->target->layout;
    struct stack_window *memory = frames->memory;
    if (frames->copied)
        return next_in_copy(frames, frame, anchor);
    uintptr_t address = frames->next;
    if (!address && !frames->cframe)
        return PYTHON_STEP_END;
    if (frames->steps_left-- == 0) {
        frames->next = frames->cframe = 0;
        return PYTHON_STEP_CUT;
    }
    if (frames->cframe && (address == frames->run_end || !address)) {
        *anchor = frames->cframe;
        frames->next = frames->run_end;
        begin_run(frames, python_read_word(memory, frames->cframe + layout->cframe_previous));
        return PYTHON_STEP_ANCHOR;
    }
    frames->next = python_read_word(memory, address + layout->frame_previous);
    if (is_on_c_stack(frames, address)) {
        *anchor = address;
        return PYTHON_STEP_ANCHOR;
    }
    frame->code =
        python_read_word(memory, address + layout->frame_code) & ~(uintptr_t)PYTHON_REFERENCE_TAG;
    frame->instruction = python_read_word(memory, address + layout->frame_instruction);
    return PYTHON_STEP_FRAME;
}

void python_frames_abandon_run(struct python_frames *frames)
{
    struct python_frame frame;
    uintptr_t anchor;
    if (!frames->target->layout.thread_cframe)
        return;
    for (struct python_frames ahead = *frames;
         python_frames_next(&ahead, &frame, &anchor) == PYTHON_STEP_FRAME;)
        *frames = ahead;
}
