#include "common/spool/used_names.h"

#include "common/base/hash.h"
#include "common/base/system_call.h"
#include "common/spool/records.h"
#include "common/spool/writer.h"

struct used_name {
    const struct record_head *record; /* it begins with the number of a method, or a ticket */
    bool is_used;
};

static uint32_t number_of(const struct record_head *record)
{
    return ((const struct name_record *)(record + 1))->number;
}

/* The record's slot, or else a free one. */
static struct used_name *slot_of(const struct used_names *names, uint32_t type, uint32_t number)
{
    for (size_t i = hash_word(number);; i++) {
        struct used_name *slot = &names->slots[i % names->slot_count];
        if (!slot->record || (slot->record->type == type && number_of(slot->record) == number))
            return slot;
    }
}

static void count_record(void *count, const struct record_head *record)
{
    *(size_t *)count += used_names_covers(record->type);
}

static void index_record(void *names, const struct record_head *record)
{
    if (used_names_covers(record->type))
        slot_of(names, record->type, number_of(record))->record = record;
}

bool used_names_open(struct used_names *names, struct spool_header *from)
{
    size_t count = 0;
    records_each(from, count_record, &count);
    *names = (struct used_names){ .slot_count = 2 * count };
    if (count == 0)
        return true;
    names->slots = system_map_zeroes(names->slot_count * sizeof *names->slots);
    if (names->slots)
        records_each(from, index_record, names);
    return names->slots != NULL;
}

static struct used_name *find(const struct used_names *names, frame_word word, enum ruby_role role)
{
    if (!names->slots || frame_kind_of(word) != FRAME_RUBY || ruby_word_role(word) != role)
        return NULL;
    struct used_name *name =
        slot_of(names, role == RUBY_ROLE_METHOD ? RECORD_RUBY_METHOD : RECORD_RUBY_DEFERRED,
                ruby_word_number(word));
    return name->record ? name : NULL;
}

static void mark_method(struct used_names *names, frame_word word)
{
    struct used_name *method = find(names, word, RUBY_ROLE_METHOD);
    if (names->slots && frame_kind_of(word) == FRAME_PYTHON)
        method = slot_of(names, RECORD_FIRST_PYTHON, (uint32_t)(word >> FRAME_LINE_BITS));
    if (method && method->record)
        method->is_used = true;
}

void used_names_mark(struct used_names *names, frame_word word)
{
    mark_method(names, word);
    struct used_name *answer = find(names, word, RUBY_ROLE_DEFERRED);
    if (!answer || answer->is_used)
        return;
    answer->is_used = true;
    for (size_t offset = sizeof(struct ruby_deferred_record);
         offset + sizeof word <= answer->record->size; offset += sizeof word) {
        memcpy(&word, (const char *)(answer->record + 1) + offset, sizeof word);
        mark_method(names, word);
    }
}

void used_names_close(struct used_names *names, struct spool_header *to)
{
    if (!names->slots)
        return;
    struct spool_writer writer = { .spool = to };
    for (size_t i = 0; i < names->slot_count; i++) {
        const struct record_head *record = names->slots[i].record;
        if (names->slots[i].is_used)
            writer_add(&writer, record->type, record + 1, record->size, NULL, 0);
    }
    system_unmap(names->slots, names->slot_count * sizeof *names->slots);
}
