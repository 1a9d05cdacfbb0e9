/* Copies a thread's Python frames, as a struct python_copy. The steps are those of threads.c,
 * frames.c and copy.c in common/python. */
#ifndef BPF_PYTHON_FRAMES_H
#define BPF_PYTHON_FRAMES_H

#include "bpf/record.h"
#include "common/python/copy_format.h"

enum { PYTHON_FRAME_BYTES = 104, PYTHON_MOST_STEPS = 8192, PYTHON_MOST_THREADS = 4096 };

struct python_pass {
    struct python_target target;
    struct python_copy copy;
    uint64_t interpreter;
    uint64_t next; /* a thread state, and then a frame */
    uint64_t cframe;
    uint64_t run_end;
    uint64_t last_code;
    uint8_t frame[PYTHON_FRAME_BYTES];
    struct python_copied_step steps[PYTHON_COPY_MAX_STEPS];
};

_Static_assert(sizeof(struct python_pass) <= RECORD_WORK_WORDS * sizeof(uint64_t), "it must fit");

static __always_inline uint64_t python_field(const uint8_t *bytes, uint64_t size, uint64_t offset)
{
    return *(const uint64_t *)(bytes + at_most(offset, size - sizeof(uint64_t)));
}

static __always_inline bool python_is_one(uint64_t address)
{
    return (uint32_t)read_user_word(address) == 1;
}

static __always_inline uint64_t python_holder(const struct python_pass *pass)
{
    const struct python_layout *layout = &pass->target.layout;
    uint64_t gil = layout->runtime_gil
                       ? pass->target.runtime + layout->runtime_gil
                       : read_user_word(pass->interpreter + layout->interpreter_gil);
    return python_is_one(gil + PYTHON_GIL_LOCKED) ? read_user_word(gil + PYTHON_GIL_HOLDER) : 0;
}

static __always_inline bool python_is_own(const struct record *record, uint64_t state)
{
    const struct python_pass *pass = (const void *)record->work;
    uint64_t id = read_user_word(state + pass->target.layout.thread_id);
    return id && record->header.thread_pointer - id < PYTHON_THREAD_ID_DISTANCE;
}

static __always_inline uint64_t python_top_frame(const struct python_layout *layout, uint64_t state)
{
    if (layout->thread_frame)
        return read_user_word(state + layout->thread_frame);
    return read_user_word(read_user_word(state + layout->thread_cframe) + layout->cframe_frame);
}

static long python_try_state(uint32_t turn, struct record **context)
{
    (void)turn;
    struct python_pass *pass = (void *)(*context)->work;
    const struct python_layout *layout = &pass->target.layout;
    uint64_t state = pass->next;
    if (!state) {
        pass->interpreter = read_user_word(pass->interpreter + layout->interpreter_next);
        pass->next = read_user_word(pass->interpreter + layout->interpreter_threads);
        return stop_if(!pass->interpreter);
    }
    if (python_is_own(*context, state) && python_top_frame(layout, state)) {
        pass->copy.state = state;
        return 1;
    }
    pass->next = read_user_word(state + layout->thread_next);
    return 0;
}

static __always_inline void python_begin_run(struct python_pass *pass, uint64_t cframe)
{
    const struct python_layout *layout = &pass->target.layout;
    uint64_t previous = read_user_word(cframe + layout->cframe_previous);
    pass->cframe = previous ? cframe : 0;
    /* Only 3.10 has both the frame and a cframe in its thread state. */
    pass->run_end = read_user_word(layout->thread_frame ? pass->next + layout->frame_previous
                                                        : previous + layout->cframe_frame);
}

static __always_inline void python_add_step(struct python_pass *pass, uint64_t code,
                                            uint64_t instruction)
{
    uint64_t slot = python_copy_slot(pass->copy.step_count++);
    pass->steps[at_most(slot, PYTHON_COPY_MAX_STEPS - 1)] =
        (struct python_copied_step){ code, instruction };
}

static __always_inline void python_copy_code(struct record *record, uint64_t address)
{
    struct python_pass *pass = (void *)record->work;
    const struct python_layout *layout = &pass->target.layout;
    struct python_copied_code *code = record_end(record);
    code->address = pass->last_code = address;
    record_note_code(record, address);
    read_user(code->head, sizeof code->head, address);
    read_user(code->name, sizeof code->name,
              python_field(code->head, sizeof code->head, layout->code_name));
    read_user(code->path, sizeof code->path,
              python_field(code->head, sizeof code->head, layout->code_path));
    read_user(code->lines, sizeof code->lines,
              python_field(code->head, sizeof code->head, layout->code_lines));
    pass->copy.code_count += record_extend(record, sizeof *code);
}

static long python_copy_step(uint32_t turn, struct record **context)
{
    (void)turn;
    struct record *record = *context;
    struct python_pass *pass = (void *)record->work;
    const struct python_layout *layout = &pass->target.layout;
    uint64_t address = pass->next;
    if (pass->cframe && (address == pass->run_end || !address)) {
        python_add_step(pass, PYTHON_COPY_ANCHOR, pass->cframe);
        pass->next = pass->run_end;
        python_begin_run(pass, read_user_word(pass->cframe + layout->cframe_previous));
        return 0;
    }
    if (!address)
        return 1;
    /* No more than the frame has, since the next page may be absent. */
    uint64_t size = GREATER(layout->frame_instruction + sizeof address, layout->frame_owner + 1U);
    read_user(pass->frame, at_most(size, PYTHON_FRAME_BYTES), address);
    pass->next = python_field(pass->frame, PYTHON_FRAME_BYTES, layout->frame_previous);
    if (layout->frame_owner && pass->frame[at_most(layout->frame_owner, PYTHON_FRAME_BYTES - 1)] >=
                                   PYTHON_FIRST_OWNER_ON_C_STACK) {
        python_add_step(pass, PYTHON_COPY_ANCHOR, address);
        return 0;
    }
    uint64_t code = python_field(pass->frame, PYTHON_FRAME_BYTES, layout->frame_code) &
                    ~(uint64_t)PYTHON_REFERENCE_TAG;
    python_add_step(pass, code,
                    python_field(pass->frame, PYTHON_FRAME_BYTES, layout->frame_instruction));
    if (code != pass->last_code && pass->copy.code_count < PYTHON_COPY_MAX_CODES)
        python_copy_code(record, code);
    return 0;
}

static __always_inline void python_find_state(struct record *record)
{
    struct python_pass *pass = (void *)record->work;
    const struct python_layout *layout = &pass->target.layout;
    pass->interpreter = read_user_word(pass->target.runtime + layout->runtime_interpreters);
    uint64_t holder = python_holder(pass);
    if (python_is_own(record, holder)) {
        pass->copy.state = holder;
    } else {
        pass->next = read_user_word(pass->interpreter + layout->interpreter_threads);
        bpf_loop(PYTHON_MOST_THREADS, python_try_state, &record, 0);
        holder = python_holder(pass);
    }
    pass->copy.holds_gil = holder == pass->copy.state;
    pass->copy.is_collecting = python_is_one(pass->interpreter + layout->interpreter_collecting);
}

static __always_inline void python_copy_frames(struct record *record,
                                               const struct python_target *target)
{
    struct python_pass *pass = (void *)record->work;
    const struct python_layout *layout = &pass->target.layout;
    pass->target = *target;
    pass->copy = (struct python_copy){ 0 };
    python_find_state(record);
    if (!pass->copy.state)
        return;
    pass->next = python_top_frame(layout, pass->copy.state);
    pass->cframe = pass->last_code = 0;
    if (layout->thread_cframe)
        python_begin_run(pass, read_user_word(pass->copy.state + layout->thread_cframe));

    record_begin_part(record, COPY_FRAMES + COPY_PYTHON, 0);
    struct python_copy *copy = record_end(record);
    if (!record_extend(record, sizeof *copy))
        return;
    bpf_loop(PYTHON_MOST_STEPS, python_copy_step, &record, 0);
    if (pass->next || pass->cframe)
        python_add_step(pass, PYTHON_COPY_CUT, 0);
    *copy = pass->copy;
    uint64_t size = at_most(pass->copy.step_count, PYTHON_COPY_MAX_STEPS) * sizeof *pass->steps;
    bpf_probe_read_kernel(record_end(record), size, pass->steps);
    record_extend(record, size);
}

#endif
