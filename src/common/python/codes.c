/* A code object that is freed is soon followed by another at its address, often with its strings at
 * the old addresses too. So the cache's key is what the object holds: from 3.12 its serial number,
 * and before that the text of its name, its path and the start of its table of lines. */
#include "common/python/codes.h"

#include "common/base/hash.h"
#include "common/python/lines.h"
#include "common/python/strings.h"

enum { INSTRUCTION_BYTES = 2, HASHED_TABLE_BYTES = 128 };

struct head {
    char bytes[PYTHON_CODE_HEAD_BYTES];
};

static uintptr_t word_in(const struct head *head, size_t offset)
{
    uintptr_t word;
    memcpy(&word, head->bytes + offset, sizeof word);
    return word;
}

static bool describe(const struct python_reader *reader, const struct head *head,
                     struct python_code *code)
{
    const struct python_target *target = reader->target;
    ptrdiff_t name_size =
        python_string_read(target, reader->memory, word_in(head, target->layout.code_name),
                           code->text, PYTHON_MAX_NAME_BYTES);
    if (name_size < 0)
        return false;
    ptrdiff_t path_size =
        python_string_read(target, reader->memory, word_in(head, target->layout.code_path),
                           code->text + name_size, PYTHON_MAX_PATH_BYTES);
    code->first_line = (uint32_t)word_in(head, target->layout.code_first_line);
    code->name_size = (uint16_t)name_size;
    code->path_size = (uint16_t)path_size;
    return path_size >= 0;
}

static uint64_t mix_contents(const struct python_reader *reader, const struct head *head,
                             uint64_t hash)
{
    struct python_code code;
    if (!describe(reader, head, &code))
        return hash;
    hash = hash_mix_bytes(hash, (const char *)&code, python_code_size(&code));
    uintptr_t table = word_in(head, reader->target->layout.code_lines);
    size_t size = python_read_word(reader->memory, table + PYTHON_OBJECT_LENGTH);
    size_t hashed = LESSER(size, (size_t)HASHED_TABLE_BYTES);
    return window_read(reader->memory, table + PYTHON_BYTES_DATA, code.text, hashed)
               ? hash_mix_bytes(hash + size, code.text, hashed)
               : hash;
}

static uint64_t key_of(const struct python_reader *reader, const struct head *head,
                       struct python_frame frame, size_t offset)
{
    const struct python_layout *layout = &reader->target->layout;
    uint32_t version = layout->code_version ? (uint32_t)word_in(head, layout->code_version) : 0;
    uint64_t hash = hash_mix((uint64_t)reader->spool << 32 | version, frame.code);
    hash = hash_mix(hash, word_in(head, layout->code_name));
    hash = hash_mix(hash, word_in(head, layout->code_path));
    hash = hash_mix(hash, word_in(head, layout->code_lines));
    return hash_combine(version ? hash : mix_contents(reader, head, hash), offset);
}

/* A frame that has not begun stands before its first instruction. SIZE_MAX for one that is not in
 * its code, and so is being pushed or popped. */
static size_t offset_of(const struct python_target *target, const struct head *head,
                        struct python_frame frame)
{
    if (!python_is_at_least(target, 11))
        return (size_t)GREATER((int32_t)frame.instruction, 0) * INSTRUCTION_BYTES;
    size_t offset = frame.instruction - (frame.code + target->layout.code_size);
    if (offset == (size_t)-INSTRUCTION_BYTES)
        return 0;
    return offset / INSTRUCTION_BYTES < word_in(head, PYTHON_OBJECT_LENGTH) ? offset : SIZE_MAX;
}

static frame_word look_up(const struct python_reader *reader, const struct head *head,
                          size_t offset)
{
    const struct python_layout *layout = &reader->target->layout;
    struct python_code code;
    if (!python_is_code_type(reader->memory, word_in(head, PYTHON_OBJECT_TYPE)) ||
        !describe(reader, head, &code))
        return PYTHON_WORD_UNREADABLE;
    /* From 3.13, a frame of this kind lies under each __init__, to check what that returns. */
    if (code.first_line == 0 &&
        word_in(head, layout->code_name) == word_in(head, layout->code_path))
        return 0;
    uint32_t number = reader->publish(reader->context, &code);
    if (!number)
        return PYTHON_WORD_UNREADABLE;
    return python_word(number, offset == SIZE_MAX
                                   ? code.first_line
                                   : python_line_find(reader->target, reader->memory,
                                                      word_in(head, layout->code_lines),
                                                      code.first_line, offset));
}

frame_word python_codes_word(const struct python_reader *reader, struct python_frame frame)
{
    struct head copy;
    const struct head *head = (const void *)(frame.code + reader->memory->offset);
    if (!window_holds(reader->memory, frame.code, sizeof copy)) {
        if (!window_read(reader->memory, frame.code, &copy, sizeof copy))
            return PYTHON_WORD_UNREADABLE;
        head = &copy;
    }
    size_t offset = offset_of(reader->target, head, frame);
    uint64_t key = key_of(reader, head, frame, offset);
    struct python_cached *entry = &reader->cache->entries[key % COUNT_OF(reader->cache->entries)];
    frame_word word = atomic_load_explicit(&entry->word, memory_order_relaxed);
    if (LIKELY((atomic_load_explicit(&entry->check, memory_order_relaxed) ^ word) == key))
        return word;
    word = look_up(reader, head, offset);
    if (!word || python_word_line(word)) {
        atomic_store_explicit(&entry->word, word, memory_order_relaxed);
        atomic_store_explicit(&entry->check, key ^ word, memory_order_relaxed);
    }
    return word;
}
