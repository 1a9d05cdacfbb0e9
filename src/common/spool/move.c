#include "common/spool/move.h"

#include <string.h>

#include "common/base/system_call.h"
#include "common/spool/events.h"
#include "common/spool/jit.h"
#include "common/spool/records.h"

/* Readers ignore a node's index links. In the old spool, they now say where the node has gone. */
#define MOVED UINT32_MAX
enum { MARK_LINK, DOWN_LINK };
enum { TALLY_ALIGNMENT_BYTES = 64, LARGEST_TALLY_BYTES = 128 };

typedef bool record_filter(const struct spool_move *move, uint32_t thread,
                           const struct record_head *record);

/* The heap's totals are a place in the spool, which the heap announces anew. */
static bool is_lasting(const struct spool_move *move, uint32_t thread,
                       const struct record_head *record)
{
    (void)thread;
    uint32_t type = record->type;
    if (type == RECORD_TITLE || type == RECORD_JIT_BYTES)
        return type == RECORD_TITLE ? record == move->title : move->keeps_bytes;
    return !record_is_event(type) && type != RECORD_THREAD && type != RECORD_HEAP_TOTALS &&
           !used_names_covers(type);
}

static int64_t time_of_title(const struct record_head *record)
{
    return ((const struct title_record *)(record + 1))->time_ns;
}

static void note_title(void *context, const struct record_head *record)
{
    struct spool_move *move = context;
    if (record->type == RECORD_TITLE &&
        (!move->title || time_of_title(record) > time_of_title(move->title)))
        move->title = record;
}

static bool is_needed_thread(const struct spool_move *move, uint32_t thread,
                             const struct record_head *record)
{
    return record->type == RECORD_THREAD && thread < move->thread_limit &&
           move->is_thread_needed[thread];
}

/* Returns their size. `into` may be NULL. */
static uint32_t copy_records(const struct spool_move *move, const struct spool_chunk *chunk,
                             record_filter *is_wanted, char *into)
{
    uint32_t copied = 0;
    for (uint32_t offset = 0, size; offset < chunk->committed; offset += size) {
        const struct record_head *head = (const void *)((const char *)(chunk + 1) + offset);
        size = sizeof *head + align_up(head->size, SPOOL_UNIT_BYTES);
        if (!is_wanted(move, chunk->thread, head))
            continue;
        if (into)
            memcpy(into + copied, head, size);
        copied += size;
    }
    return copied;
}

/* The copies keep their order, and come before all that the new spool has. */
static bool copy_chunks(const struct spool_move *move, record_filter *is_wanted)
{
    struct spool_chunk *oldest = NULL;
    for (spool_ref ref = move->to->last_chunk; ref; ref = oldest->previous)
        oldest = spool_at(move->to, ref);
    const struct spool_chunk *chunk;
    for (spool_ref ref = move->from->last_chunk; ref; ref = chunk->previous) {
        chunk = spool_at(move->from, ref);
        uint32_t size = copy_records(move, chunk, is_wanted, NULL);
        if (!size)
            continue;
        spool_ref fresh = spool_allocate(move->to, sizeof *chunk + size, SPOOL_UNIT_BYTES);
        if (!fresh)
            return false;
        struct spool_chunk *copy = spool_at(move->to, fresh);
        copy->thread = chunk->thread;
        copy->committed = copy->capacity = copy_records(move, chunk, is_wanted, (char *)(copy + 1));
        if (oldest)
            oldest->previous = fresh;
        else
            move->to->last_chunk = fresh;
        oldest = copy;
    }
    return true;
}

static bool has_levels(struct spool_header *spool)
{
    const struct spool_tally *tally;
    for (spool_ref ref = spool->last_tally; ref; ref = tally->previous) {
        tally = spool_at(spool, ref);
        uint64_t meter = frame_payload(tally->node.frame) >> TALLY_METER_SHIFT;
        if (meter == METER_HEAP || meter == METER_OBJECTS)
            return true;
    }
    return false;
}

bool spool_move_begin(struct spool_move *move, struct spool_header *from, struct spool_header *to)
{
    *move = (struct spool_move){ .from = from, .to = to, .thread_limit = from->thread_count + 1 };
    move->keeps_bytes = has_levels(from);
    records_each(from, note_title, move);
    move->spare_tally = spool_allocate(to, LARGEST_TALLY_BYTES, TALLY_ALIGNMENT_BYTES);
    if (!move->spare_tally || !copy_chunks(move, is_lasting))
        return false;
    to->thread_count = from->thread_count;
    for (enum spool_counter counter = 0; counter < COUNTER_COUNT; counter++)
        spool_set(to, counter, counter_counts_events(counter) ? 0 : from->counters[counter]);
    move->is_thread_needed = system_map_zeroes(move->thread_limit);
    if (!move->is_thread_needed)
        return false;
    if (used_names_open(&move->names, from))
        return true;
    system_unmap(move->is_thread_needed, move->thread_limit);
    return false;
}

static void need_thread(struct spool_move *move, uint32_t thread)
{
    if (thread < move->thread_limit)
        move->is_thread_needed[thread] = true;
}

void spool_move_writer(struct spool_move *move, struct spool_writer *writer)
{
    if (writer->spool != move->from)
        return;
    need_thread(move, writer->thread);
    *writer = (struct spool_writer){ .spool = move->to,
                                     .thread = writer->thread,
                                     .timeline_bytes = writer->timeline_bytes };
}

static void mark_moved(struct spool_node *node, spool_ref to)
{
    node->siblings[MARK_LINK] = MOVED;
    node->children = to;
}

/* Climbs to a node that has been moved, leaving a trail by which to come down again. */
spool_ref spool_move_node(struct spool_move *move, spool_ref ref)
{
    spool_ref below = 0;
    struct spool_node *node;
    for (; ref && (node = spool_at(move->from, ref))->siblings[MARK_LINK] != MOVED;
         ref = node->parent) {
        node->siblings[DOWN_LINK] = below;
        below = ref;
    }
    spool_ref moved = ref ? node->children : 0;
    for (; below; below = node->siblings[DOWN_LINK]) {
        node = spool_at(move->from, below);
        if (moved || !node->parent)
            moved = tree_child(move->to, moved, node->frame);
        used_names_mark(&move->names, node->frame);
        mark_moved(node, moved);
    }
    return moved;
}

spool_ref spool_move_tally(struct spool_move *move, struct spool_tally *tally,
                           void (*carry)(const struct spool_tally *from, struct spool_tally *to))
{
    if (tally->node.siblings[MARK_LINK] == MOVED)
        return tally->node.children;
    uint64_t packed = frame_payload(tally->node.frame);
    struct tally_key key = { .meter = packed >> TALLY_METER_SHIFT,
                             .thread = (packed >> TALLY_THREAD_SHIFT) % SPOOL_MAX_THREADS,
                             .stack = spool_move_node(move, tally->node.parent),
                             .labels = spool_move_node(move, (spool_ref)packed) };
    spool_ref moved = key.stack ? tree_tally_ref(move->to, key, tally->value_count) : 0;
    if (moved) {
        struct spool_tally *copy = spool_at(move->to, moved);
        /* It tells which generated code the stack's addresses mean. */
        copy->created_ns = tally->created_ns;
        carry(tally, copy);
        need_thread(move, key.thread);
    } else {
        spool_count(move->to, COUNTER_LOST_RECORDS, 1);
        moved = move->spare_tally;
    }
    mark_moved(&tally->node, moved);
    return moved;
}

void spool_move_finish(struct spool_move *move)
{
    spool_count(move->to, COUNTER_LOST_RECORDS, !copy_chunks(move, is_needed_thread));
    system_unmap(move->is_thread_needed, move->thread_limit);
    used_names_close(&move->names, move->to);
    move->from->replaced_by = move->to->number;
}
