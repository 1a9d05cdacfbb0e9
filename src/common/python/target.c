#include "common/python/target.h"

enum { OLDEST_MINOR = 10, FIRST_PUBLISHING_MINOR = 13, RELEASE_CANDIDATE = 0xc0 };

/* tests/programs/python_layout.c checks these against each version's headers. */
static const struct python_layout layouts[] = {
    /* 3.10 */
    { .runtime_finalizing = 16,
      .runtime_interpreters = 32,
      .runtime_gil = 352,
      .interpreter_threads = 8,
      .interpreter_collecting = 816,
      .thread_next = 8,
      .thread_interpreter = 16,
      .thread_id = 176,
      .thread_frame = 24,
      .thread_cframe = 48,
      .cframe_previous = 8,
      .frame_previous = 24,
      .frame_code = 32,
      .frame_instruction = 96,
      .code_path = 104,
      .code_name = 112,
      .code_lines = 120,
      .code_first_line = 40,
      .code_size = 176,
      .ascii_size = 48,
      .unicode_size = 72 },
    /* 3.11 */
    { .runtime_finalizing = 24,
      .runtime_interpreters = 40,
      .runtime_gil = 360,
      .interpreter_threads = 16,
      .interpreter_collecting = 848,
      .thread_next = 8,
      .thread_interpreter = 16,
      .thread_id = 152,
      .thread_cframe = 56,
      .cframe_frame = 8,
      .cframe_previous = 16,
      .frame_previous = 48,
      .frame_code = 32,
      .frame_instruction = 56,
      .code_path = 112,
      .code_name = 128,
      .code_lines = 136,
      .code_first_line = 72,
      .code_size = 184,
      .ascii_size = 48,
      .unicode_size = 72 },
    /* 3.12 */
    { .runtime_finalizing = 24,
      .runtime_interpreters = 40,
      .interpreter_threads = 72,
      .interpreter_gil = 384,
      .interpreter_collecting = 312,
      .thread_next = 8,
      .thread_interpreter = 16,
      .thread_id = 136,
      .thread_cframe = 56,
      .cframe_previous = 8,
      .frame_previous = 8,
      .frame_instruction = 56,
      .frame_owner = 70,
      .code_path = 112,
      .code_name = 128,
      .code_lines = 136,
      .code_first_line = 68,
      .code_version = 92,
      .code_size = 192,
      .ascii_size = 40,
      .unicode_size = 56 },
    /* 3.13 and 3.14: what they do not publish */
    { .code_version = 92, .unicode_size = 56 },
    { .code_version = 92, .unicode_size = 56 },
};

/* The words of _Py_DebugOffsets, with which _PyRuntime begins. */
enum { PUBLISHED_COOKIE, PUBLISHED_VERSION, PUBLISHED_FREE_THREADED, PUBLISHED_WORDS = 83 };

#define FIELD(name) offsetof(struct python_layout, name)

/* Which word has each offset, in 3.13 and in 3.14. Those for the same field are added. */
static const struct {
    uint8_t field;
    uint8_t words[COUNT_OF(layouts) - (FIRST_PUBLISHING_MINOR - OLDEST_MINOR)];
} published[] = {
    { FIELD(runtime_finalizing), { 4, 4 } },
    { FIELD(runtime_interpreters), { 5, 5 } },
    { FIELD(interpreter_next), { 8, 8 } },
    { FIELD(interpreter_threads), { 9, 9 } },
    { FIELD(interpreter_gil), { 14, 15 } },
    { FIELD(interpreter_collecting), { 10, 11 } },
    { FIELD(interpreter_collecting), { 72, 82 } },
    { FIELD(thread_next), { 21, 24 } },
    { FIELD(thread_interpreter), { 22, 25 } },
    { FIELD(thread_frame), { 23, 26 } },
    { FIELD(thread_id), { 24, 27 } },
    { FIELD(frame_previous), { 29, 32 } },
    { FIELD(frame_code), { 30, 33 } },
    { FIELD(frame_instruction), { 31, 34 } },
    { FIELD(frame_owner), { 33, 36 } },
    { FIELD(code_path), { 35, 40 } },
    { FIELD(code_name), { 37, 42 } },
    { FIELD(code_lines), { 38, 43 } },
    { FIELD(code_first_line), { 39, 44 } },
    { FIELD(code_size), { 43, 48 } },
    { FIELD(ascii_size), { 70, 80 } },
};

static enum python_support read_published(struct python_target *target, struct stack_window *memory)
{
    uint64_t words[PUBLISHED_WORDS];
    if (!window_read(memory, target->runtime, words, sizeof words) ||
        memcmp(&words[PUBLISHED_COOKIE], "xdebugpy", sizeof *words) != 0 ||
        words[PUBLISHED_VERSION] != target->version)
        return PYTHON_UNKNOWN_BUILD;
    if (words[PUBLISHED_FREE_THREADED])
        return PYTHON_FREE_THREADED;
    size_t column = python_minor_version(target->version) - FIRST_PUBLISHING_MINOR;
    for (size_t i = 0; i < COUNT_OF(published); i++) {
        uint64_t offset = words[published[i].words[column]];
        if (offset > INT16_MAX)
            return PYTHON_UNKNOWN_BUILD;
        *(uint16_t *)((char *)&target->layout + published[i].field) += (uint16_t)offset;
    }
    return PYTHON_READABLE;
}

bool python_is_code_type(struct stack_window *memory, uintptr_t type)
{
    char name[sizeof "code"];
    uintptr_t address = python_read_word(memory, type + PYTHON_TYPE_NAME);
    return window_read(memory, address, name, sizeof name) &&
           memcmp(name, "code", sizeof name) == 0;
}

/* A type knows the size of its objects, which a patched or differently configured build changes. */
static bool fits(const struct python_layout *layout, struct stack_window *memory,
                 uintptr_t code_type)
{
    size_t last = GREATER(GREATER(layout->code_path, layout->code_name),
                          GREATER(layout->code_lines, layout->code_first_line));
    return last + sizeof(uintptr_t) <= PYTHON_CODE_HEAD_BYTES &&
           python_is_code_type(memory, code_type) &&
           python_read_word(memory, code_type + PYTHON_TYPE_OBJECT_SIZE) == layout->code_size;
}

static enum python_support find_layout(struct python_target *target, struct stack_window *memory,
                                       python_symbol_finder *find_symbol, void *module)
{
    size_t row = (target->version - PYTHON_VERSION(OLDEST_MINOR)) >> 16;
    bool is_prerelease =
        python_is_at_least(target, 11) && (target->version & UINT8_MAX) < RELEASE_CANDIDATE;
    if (row >= COUNT_OF(layouts) || is_prerelease)
        return PYTHON_UNKNOWN_VERSION;
    if (find_symbol(module, "_Py_NegativeRefcount"))
        return PYTHON_DEBUG_BUILD;
    target->layout = layouts[row];
    target->runtime = find_symbol(module, "_PyRuntime");
    enum python_support support = python_is_at_least(target, FIRST_PUBLISHING_MINOR)
                                      ? read_published(target, memory)
                                      : PYTHON_READABLE;
    if (support != PYTHON_READABLE)
        return support;
    return target->runtime && fits(&target->layout, memory, find_symbol(module, "PyCode_Type"))
               ? PYTHON_READABLE
               : PYTHON_UNKNOWN_BUILD;
}

bool python_target_find(struct python_target *target, struct stack_window *memory,
                        python_symbol_finder *find_symbol, void *module)
{
    if (!find_symbol(module, PYTHON_TELLING_SYMBOL))
        return false;
    *target = (struct python_target){ 0 };
    uintptr_t version = find_symbol(module, "Py_Version");
    if (version)
        target->version = (uint32_t)python_read_word(memory, version);
    else if (find_symbol(module, "Py_NewRef"))
        target->version = PYTHON_VERSION(10);
    target->support = find_layout(target, memory, find_symbol, module);
    return true;
}
