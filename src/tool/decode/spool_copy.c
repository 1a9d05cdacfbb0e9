/* Three steps, in this order: where the events end, where the definitions end, and the bytes. A
 * definition is committed before any event that needs it, and bytes before their commit. */
#include "tool/decode/spool_copy.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/spool/events.h"

bool spool_copy_read_header(int descriptor, struct spool_header *header)
{
    return pread(descriptor, header, sizeof *header, 0) == sizeof *header;
}

bool spool_copy_is_spool(const struct spool_header *header)
{
    return memcmp(header->magic, SPOOL_MAGIC, sizeof header->magic) == 0 &&
           header->version == RECORDING_VERSION;
}

static uint64_t offset_of(spool_ref ref)
{
    return (uint64_t)ref * SPOOL_UNIT_BYTES;
}

static struct cursor cursor_at(const struct spool_copy *copy, spool_ref ref)
{
    struct cursor cursor = cursor_over(copy->bytes.bytes, copy->bytes.size);
    cursor.failed = offset_of(ref) < sizeof(struct spool_header);
    cursor_seek(&cursor, offset_of(ref));
    return cursor;
}

/* From the copy's bytes, once it has them. */
static bool read_chunk(const struct spool_copy *copy, int descriptor, spool_ref ref,
                       struct spool_chunk *head)
{
    struct cursor copied = cursor_at(copy, ref);
    if (copy->bytes.size)
        return cursor_read(&copied, head, sizeof *head);
    return offset_of(ref) >= sizeof(struct spool_header) &&
           pread(descriptor, head, sizeof *head, (off_t)offset_of(ref)) == sizeof *head;
}

/* Adds the chunks from `newest` back to the copy's last. Lists are in the order of publishing, not
 * of offsets, so only their size ends one that loops. */
static void add_chunks(struct spool_copy *copy, int descriptor, spool_ref newest, uint64_t room)
{
    size_t first = copy->chunks.count;
    spool_ref known = first ? copy->chunks.items[first - 1].ref : 0;
    struct spool_chunk head;
    for (spool_ref ref = newest; ref && ref != known; ref = head.previous) {
        if (!read_chunk(copy, descriptor, ref, &head) || sizeof head + head.committed > room) {
            copy->damaged_items++;
            break;
        }
        room -= sizeof head + head.committed;
        VECTOR_PUSH(&copy->chunks, (struct copied_chunk){
                                       .ref = ref, .thread = head.thread, .size = head.committed });
    }
    for (size_t low = first, high = copy->chunks.count; low + 1 < high; low++, high--) {
        struct copied_chunk swapped = copy->chunks.items[low];
        copy->chunks.items[low] = copy->chunks.items[high - 1];
        copy->chunks.items[high - 1] = swapped;
    }
}

static void find_events(struct spool_copy *copy, struct spool_place *place)
{
    VECTOR_EXTEND(&place->chunk_bytes, copy->chunks.count);
    for (size_t i = 0; i < copy->chunks.count; i++) {
        copy->chunks.items[i].new_from = place->chunk_bytes.items[i];
        copy->chunks.items[i].new_until = place->chunk_bytes.items[i] = copy->chunks.items[i].size;
    }
}

/* Returns how many bytes of the spool are in use. */
static uint64_t find_definitions(struct spool_copy *copy, int descriptor, uint64_t file_bytes)
{
    struct spool_chunk head;
    VECTOR_EACH(&copy->chunks, chunk) {
        if (read_chunk(copy, descriptor, chunk->ref, &head))
            chunk->size = head.committed;
    }
    struct spool_header now;
    if (!spool_copy_read_header(descriptor, &now))
        return 0;
    if (now.last_chunk != copy->header.last_chunk)
        add_chunks(copy, descriptor, now.last_chunk, file_bytes);
    return LESSER(now.used, file_bytes);
}

static void read_bytes(struct buffer *bytes, int descriptor, uint64_t end)
{
    for (ssize_t count = 1; count > 0 && bytes->size < end;) {
        size_t left = end - bytes->size;
        count = pread(descriptor, buffer_reserve(bytes, left), left, (off_t)bytes->size);
        buffer_resize(bytes, bytes->size + GREATER(count, 0));
    }
}

struct cursor spool_copy_records(const struct spool_copy *copy, const struct copied_chunk *chunk)
{
    struct cursor cursor = cursor_at(copy, chunk->ref);
    cursor_slice(&cursor, sizeof(struct spool_chunk));
    return cursor_slice(&cursor, chunk->size);
}

static int64_t change_since(int64_t *before, int64_t now)
{
    int64_t change = (int64_t)((uint64_t)now - (uint64_t)*before);
    *before = now;
    return change;
}

static void add_tallies(struct spool_copy *copy, struct spool_place *place)
{
    struct spool_tally head;
    for (spool_ref ref = copy->header.last_tally; ref; ref = head.previous) {
        struct cursor cursor = cursor_at(copy, ref);
        cursor_read(&cursor, &head, sizeof head);
        struct copied_tally tally = { head.node.frame, head.node.parent, head.created_ns };
        cursor_read(&cursor, &tally.totals,
                    LESSER(head.value_count, TALLY_MAX_VALUES) * sizeof(int64_t));
        if (cursor.failed || copy->tallies.count >= copy->bytes.size / sizeof head) {
            copy->damaged_items++;
            break;
        }
        VECTOR_PUSH(&copy->tallies, tally);
    }
    size_t position = copy->tallies.count;
    VECTOR_EXTEND(&place->tallies, position);
    VECTOR_EACH(&copy->tallies, tally) {
        int64_t *before = place->tallies.items[--position].items;
        for (size_t i = 0; i < TALLY_MAX_VALUES; i++)
            tally->changes.items[i] = change_since(&before[i], tally->totals.items[i]);
    }
}

static void subtract_place(struct spool_header *header, struct spool_place *place)
{
    for (enum spool_counter i = 0; i < COUNTER_COUNT; i++) {
        if (counter_counts_events(i))
            header->counters[i] = change_since(&place->counters[i], header->counters[i]);
        else if (header->replaced_by)
            header->counters[i] = 0; /* the next spool has it */
    }
    for (size_t meter = 0; meter < METER_COUNT; meter++) {
        for (size_t i = 0; i < TALLY_SAMPLED_VALUES; i++)
            header->without_room[meter][i] =
                change_since(&place->without_room[meter][i], header->without_room[meter][i]);
    }
}

void spool_copy_take(struct spool_copy *copy, int descriptor, struct spool_place *place)
{
    struct stat status = { 0 };
    fstat(descriptor, &status);
    uint64_t file_bytes = (uint64_t)status.st_size;
    /* One that has been replaced changes no more, and is read in one call. */
    struct spool_header last;
    bool is_final = copy->header.replaced_by && spool_copy_read_header(descriptor, &last);
    if (is_final) {
        copy->header = last;
        read_bytes(&copy->bytes, descriptor, LESSER(last.used, file_bytes));
    }
    add_chunks(copy, descriptor, copy->header.last_chunk, file_bytes);
    find_events(copy, place);
    if (!is_final)
        read_bytes(&copy->bytes, descriptor, find_definitions(copy, descriptor, file_bytes));
    add_tallies(copy, place);
    subtract_place(&copy->header, place);
}

void spool_copy_drop_events(struct spool_copy *copy)
{
    VECTOR_EACH(&copy->chunks, chunk)
        chunk->new_until = 0;
    copy->tallies.count = 0;
    for (enum spool_counter i = 0; i < COUNTER_COUNT; i++)
        copy->header.counters[i] = 0;
    memset(copy->header.without_room, 0, sizeof copy->header.without_room);
}

void spool_copy_free(struct spool_copy *copy)
{
    buffer_free(&copy->bytes);
    VECTOR_FREE(&copy->chunks);
    VECTOR_FREE(&copy->tallies);
}

void spool_place_free(struct spool_place *place)
{
    VECTOR_FREE(&place->chunk_bytes);
    VECTOR_FREE(&place->tallies);
}
