#include "common/python/copy.h"

#include "common/python/threads.h"

/* One of the objects in a struct python_copied_code. */
struct piece {
    uintptr_t address;
    const uint8_t *bytes;
    size_t size;
};

static uintptr_t field_of(const struct python_copied_code *code, size_t offset)
{
    uintptr_t word;
    memcpy(&word, code->head + offset, sizeof word);
    return word;
}

static void copy_object(struct stack_window *memory, uintptr_t address, uint8_t *into, size_t size)
{
    if (!window_read(memory, address, into, size))
        memset(into, 0, size);
}

static void copy_code(const struct python_layout *layout, struct stack_window *memory,
                      uintptr_t address, struct python_copied_code *code)
{
    code->address = address;
    copy_object(memory, address, code->head, sizeof code->head);
    copy_object(memory, field_of(code, layout->code_name), code->name, sizeof code->name);
    copy_object(memory, field_of(code, layout->code_path), code->path, sizeof code->path);
    copy_object(memory, field_of(code, layout->code_lines), code->lines, sizeof code->lines);
}

size_t python_copy_make(const struct python_target *target, struct stack_window *memory,
                        uintptr_t thread_pointer, void *into)
{
    struct python_states states = python_states_find(target, memory, thread_pointer);
    if (states.count == 0)
        return 0;
    struct python_copy *copy = into;
    struct python_copied_code *codes = (void *)(copy + 1);
    struct python_copied_step *steps = (void *)(codes + PYTHON_COPY_MAX_CODES);
    uintptr_t state = states.items[0];
    uintptr_t interpreter = python_state_interpreter(target, memory, state);
    *copy = (struct python_copy){
        .state = state,
        .holds_gil = python_gil_holder(memory, python_gil_of(target, memory, interpreter)) == state,
        .is_collecting = python_is_collecting(target, memory, interpreter),
    };
    struct python_frames frames;
    python_frames_open(&frames, target, memory, state);
    struct python_frame frame;
    uintptr_t anchor = 0;
    for (enum python_step step;
         (step = python_frames_next(&frames, &frame, &anchor)) != PYTHON_STEP_END;) {
        bool is_frame = step == PYTHON_STEP_FRAME;
        uint64_t mark = step == PYTHON_STEP_CUT ? PYTHON_COPY_CUT : PYTHON_COPY_ANCHOR;
        steps[python_copy_slot(copy->step_count++)] =
            is_frame ? (struct python_copied_step){ frame.code, frame.instruction }
                     : (struct python_copied_step){ mark, anchor };
        size_t count = copy->code_count;
        if (is_frame && count < PYTHON_COPY_MAX_CODES &&
            (count == 0 || codes[count - 1].address != frame.code))
            copy_code(&target->layout, memory, frame.code, &codes[copy->code_count++]);
    }
    size_t step_bytes = LESSER(copy->step_count, (size_t)PYTHON_COPY_MAX_STEPS) * sizeof *steps;
    memmove(codes + copy->code_count, steps, step_bytes);
    return sizeof *copy + copy->code_count * sizeof *codes + step_bytes;
}

static bool holds(struct piece piece, uintptr_t address)
{
    uintptr_t type;
    memcpy(&type, piece.bytes + PYTHON_OBJECT_TYPE, sizeof type);
    return address - piece.address < piece.size && type;
}

/* The rest of a long object is believed while its beginning has not changed. Freeing changes the
 * first words. */
static bool is_unchanged(struct stack_window *live, struct piece piece)
{
    enum { FIRST = PYTHON_BYTES_DATA };
    uint8_t now[sizeof(struct python_copied_code)];
    return window_read(live, piece.address + FIRST, now, piece.size - FIRST) &&
           memcmp(now, piece.bytes + FIRST, piece.size - FIRST) == 0;
}

/* The reader asks for one code object after another, in the order of the copy. */
static bool read_copy(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct python_opened_copy *copy = (struct python_opened_copy *)window;
    const struct python_layout *layout = &copy->frames.target->layout;
    size_t count = copy->header.code_count;
    for (size_t i = 0; i < count && size == PYTHON_CODE_HEAD_BYTES; i++) {
        const struct python_copied_code *code = &copy->codes[(copy->last_code + i) % count];
        if (code->address == address) {
            copy->last_code = (size_t)(code - copy->codes);
            break;
        }
    }
    if (count == 0)
        return window_read(copy->live, address, into, size);
    const struct python_copied_code *code = &copy->codes[copy->last_code];
    const struct piece pieces[] = {
        { code->address, code->head, sizeof code->head },
        { field_of(code, layout->code_name), code->name, sizeof code->name },
        { field_of(code, layout->code_path), code->path, sizeof code->path },
        { field_of(code, layout->code_lines), code->lines, sizeof code->lines },
    };
    for (const struct piece *piece = pieces; piece < pieces + COUNT_OF(pieces); piece++) {
        if (holds(*piece, address) && size <= piece->size - (address - piece->address)) {
            memcpy(into, piece->bytes + (address - piece->address), size);
            return true;
        }
    }
    struct piece lines = pieces[COUNT_OF(pieces) - 1];
    size_t table_size;
    memcpy(&table_size, lines.bytes + PYTHON_OBJECT_LENGTH, sizeof table_size);
    if (address - (lines.address + PYTHON_BYTES_DATA) < table_size &&
        !is_unchanged(copy->live, lines))
        return false;
    return window_read(copy->live, address, into, size);
}

bool python_copy_open(struct python_opened_copy *copy, const struct python_target *target,
                      const void *bytes, size_t size, struct stack_window *live)
{
    const struct python_copy *header = bytes;
    if (size < sizeof *header)
        return false;
    size_t step_count = LESSER(header->step_count, (size_t)PYTHON_COPY_MAX_STEPS);
    if (size < sizeof *header + header->code_count * sizeof(struct python_copied_code) +
                   step_count * sizeof(struct python_copied_step))
        return false;
    *copy = (struct python_opened_copy){ .memory.read_outside = read_copy,
                                         .header = *header,
                                         .live = live,
                                         .codes = (const void *)(header + 1) };
    python_frames_open_copy(&copy->frames, target, (const void *)(copy->codes + header->code_count),
                            header->step_count);
    return true;
}
