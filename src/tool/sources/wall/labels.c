#include "tool/sources/wall/labels.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

enum {
    MOST_KEYS = 64,
    MOST_THREADS = 1 << 16,
    MOST_NAME_BYTES = 4096,
    ALL_NAMES_BYTES = 32 << 20,
    /* Above the numbers that interpreters give their names. */
    FIRST_NAME_NUMBER = 1 << 28,
    /* A thread that libc started for itself is never in the agent's list. */
    LISTING_GAP_NS = NS_PER_MS,
};

static uintptr_t word_at(struct stack_window *memory, uintptr_t address)
{
    uintptr_t word;
    return window_read_word(memory, address, &word) ? word : 0;
}

/* 0 for a state that no thread has. */
static uint32_t tid_of(const struct label_layout *layout, struct stack_window *memory,
                       uintptr_t state)
{
    uint8_t is_claimed = false;
    uint32_t tid = 0;
    window_read(memory, state + layout->thread_is_claimed, &is_claimed, sizeof is_claimed);
    window_read(memory, state + layout->thread_tid, &tid, sizeof tid);
    return is_claimed ? tid : 0;
}

static uintptr_t find_state(struct agent_labels *labels, struct stack_window *memory, uint32_t tid)
{
    const struct label_layout *layout = &labels->layout;
    const uint64_t *known = word_map_find(&labels->state_of_thread, tid);
    if (known && tid_of(layout, memory, *known) == tid)
        return *known;
    if (known && !*known && clock_now_ns() - labels->listed_ns < LISTING_GAP_NS)
        return 0;
    word_map_free(&labels->state_of_thread);
    uintptr_t state = word_at(memory, layout->first_thread);
    for (size_t count = 0; state && count < MOST_THREADS; count++) {
        *word_map_at(&labels->state_of_thread, tid_of(layout, memory, state)) = state;
        state = word_at(memory, state + layout->thread_next);
    }
    labels->listed_ns = clock_now_ns();
    return *word_map_at(&labels->state_of_thread, tid);
}

static uint32_t number_text(struct agent_labels *labels, struct spool_writer *writer,
                            const char *text, size_t size)
{
    uint64_t *number = word_map_at(&labels->number_of_name, hash_bytes(text, size));
    struct name_record record = { FIRST_NAME_NUMBER +
                                  (uint32_t)labels->number_of_name.entries.count };
    if (!*number && writer_add(writer, RECORD_NAME, &record, sizeof record, text, size)) {
        *number = record.number;
        labels->name_bytes += sizeof record + size;
    }
    return (uint32_t)*number;
}

/* By its text, since the agent may reuse a name's memory. 0 if it cannot be read. */
static uint32_t number_name(struct agent_labels *labels, struct stack_window *memory,
                            struct spool_writer *writer, uintptr_t name)
{
    char text[MOST_NAME_BYTES];
    uint32_t size;
    if (!window_read(memory, name + labels->layout.name_size, &size, sizeof size) ||
        size > sizeof text || !window_read(memory, name + labels->layout.name_bytes, text, size))
        return 0;
    if (labels->name_bytes > ALL_NAMES_BYTES &&
        !word_map_find(&labels->number_of_name, hash_bytes(text, size))) {
        spool_count(writer->spool, COUNTER_LUMPED_LABELS, 1);
        return number_text(labels, writer, LABEL_OTHER_VALUES, strlen(LABEL_OTHER_VALUES));
    }
    return number_text(labels, writer, text, size);
}

spool_ref agent_labels_read(struct agent_labels *labels, struct stack_window *memory, uint32_t tid,
                            struct spool_writer *writer)
{
    const struct label_layout *layout = &labels->layout;
    uintptr_t state =
        layout->count && word_at(memory, layout->keys) ? find_state(labels, memory, tid) : 0;
    spool_ref set = 0;
    for (size_t slot = 0; state && slot < LESSER(layout->count, MOST_KEYS); slot++) {
        uintptr_t value = word_at(memory, state + layout->thread_values + slot * sizeof value);
        uintptr_t key = value ? word_at(memory, layout->keys + slot * sizeof key) : 0;
        uint32_t key_number = key ? number_name(labels, memory, writer, key) : 0;
        uint32_t value_number = key_number ? number_name(labels, memory, writer, value) : 0;
        spool_ref more =
            value_number ? tree_label(writer->spool, set, key_number, value_number) : 0;
        set = more ? more : set;
    }
    return set;
}

void agent_labels_free(struct agent_labels *labels)
{
    word_map_free(&labels->state_of_thread);
    word_map_free(&labels->number_of_name);
}
