#include "tool/decode/spool_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "tool/decode/spool_files.h"
#include "tool/decode/spool_owner.h"

enum { HIGHEST_HELD_DESCRIPTOR = 512 };

static struct stream_spool *find(const struct spool_stream *stream, uint32_t number)
{
    const uint64_t *spool = word_map_find(&stream->spool_of_number, number);
    return spool ? (struct stream_spool *)(uintptr_t)*spool : NULL;
}

static void add(struct spool_stream *stream, struct stream_spool *spool)
{
    VECTOR_PUSH(&stream->spools, spool);
    *word_map_at(&stream->spool_of_number, spool->number) = (uintptr_t)spool;
}

static struct stream_spool *find_or_add(struct spool_stream *stream, uint32_t number)
{
    struct stream_spool *spool = find(stream, number);
    if (!spool) {
        spool = memory_allocate(1, sizeof *spool);
        *spool = (struct stream_spool){ .number = number, .descriptor = -1 };
        add(stream, spool);
    }
    return spool;
}

static void close_spool(struct stream_spool *spool)
{
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    spool->descriptor = -1;
}

static void free_spool(struct stream_spool *spool)
{
    close_spool(spool);
    spool_place_free(&spool->place);
    free(spool);
}

static void close_unless_held(const struct spool_stream *stream, struct stream_spool *spool)
{
    if (!stream->holds_spools || spool->descriptor > HIGHEST_HELD_DESCRIPTOR)
        close_spool(spool);
}

enum header_state { HEADER_GONE, HEADER_NOT_BEGUN, HEADER_DAMAGED, HEADER_SOUND };

/* Leaves the spool open. One that is empty has not been begun: its process may have died, or
 * counted itself as lost. */
static enum header_state read_header(const char *folder, struct stream_spool *spool)
{
    struct spool_header *header = &spool->header;
    if (spool->descriptor < 0)
        spool->descriptor = spool_files_open(folder, spool->number);
    posix_fadvise(spool->descriptor, 0, 0, POSIX_FADV_RANDOM);
    enum header_state state = HEADER_SOUND;
    if (spool->descriptor < 0)
        state = spool->descriptor == -ENOENT ? HEADER_GONE : HEADER_DAMAGED;
    else if (!spool_copy_read_header(spool->descriptor, header) || !header->used ||
             (!header->magic[0] && !header->last_chunk))
        state = HEADER_NOT_BEGUN;
    else if (!spool_copy_is_spool(header))
        state = HEADER_DAMAGED;
    if (state != HEADER_SOUND)
        *header = (struct spool_header){ 0 };
    return state;
}

static void forget_unlisted(struct spool_stream *stream, const spool_numbers *numbers)
{
    struct spool_stream old = *stream;
    *stream = (struct spool_stream){ .holds_spools = old.holds_spools, .family = old.family };
    VECTOR_EACH(numbers, number) {
        struct stream_spool *spool = find(&old, *number);
        if (spool && !find(stream, *number))
            add(stream, spool);
        find_or_add(stream, *number);
    }
    VECTOR_EACH(&old.spools, spool) {
        if (find(stream, (*spool)->number))
            continue;
        if ((*spool)->descriptor >= 0)
            add(stream, *spool);
        else
            free_spool(*spool);
    }
    VECTOR_FREE(&old.spools);
    word_map_free(&old.spool_of_number);
}

static int by_first_number(const void *left, const void *right)
{
    const struct stream_spool *one = *(struct stream_spool *const *)left;
    const struct stream_spool *other = *(struct stream_spool *const *)right;
    return COMPARE(word_pair(one->header.first_number, one->number),
                   word_pair(other->header.first_number, other->number));
}

/* The spool that it replaces, or was about to, if that is still read; or NULL. */
static const struct stream_spool *predecessor(const struct spool_stream *stream,
                                              const struct stream_spool *spool)
{
    const struct stream_spool *earlier = find(stream, spool->header.replaces);
    return earlier && earlier->header.used ? earlier : NULL;
}

bool spool_stream_begin(struct spool_stream *stream, const char *folder,
                        const struct recording *recording, stream_spool_list *images)
{
    spool_numbers numbers = { 0 };
    if (!spool_files_list(folder, recording, &numbers))
        return false;
    forget_unlisted(stream, &numbers);
    VECTOR_FREE(&numbers);
    VECTOR_EACH(&stream->spools, each) {
        struct stream_spool *spool = *each;
        spool->header.used = 0;
        spool->is_taken = spool->is_left_out = spool->has_ended = spool->is_needed = false;
        spool->owner = 0;
        if (!spool->is_finished)
            stream->damaged_items += read_header(folder, spool) == HEADER_DAMAGED;
        close_unless_held(stream, spool);
    }
    VECTOR_EACH(&stream->spools, spool) {
        if ((*spool)->header.used && !(*spool)->header.is_discarded && !predecessor(stream, *spool))
            VECTOR_PUSH(images, *spool);
    }
    VECTOR_SORT(images, by_first_number);
    return true;
}

void spool_stream_find_ended(const stream_spool_list *images)
{
    struct word_map has_later_image = { 0 }; /* by owner */
    for (size_t i = images->count; i-- > 0;) {
        struct stream_spool *spool = images->items[i];
        spool->owner = spool_owner_find(&spool->header);
        uint64_t *later = spool->owner ? word_map_at(&has_later_image, spool->owner) : NULL;
        spool->has_ended =
            !later || (spool->header.outside_writer == OUTSIDE_WRITER_NONE && (*later)++);
    }
    /* The program has just ended, and the last window is to have what it left. */
    if (has_later_image.entries.count == 0 && images->count > 0) {
        VECTOR_EACH(images, spool)
            (*spool)->has_ended &= (*spool)->header.pid != images->items[0]->header.pid;
    }
    word_map_free(&has_later_image);
}

struct stream_spool *spool_stream_take(struct spool_stream *stream, const char *folder,
                                       struct stream_spool *spool, struct spool_copy *copy)
{
    enum header_state state = read_header(folder, spool);
    stream->damaged_items += state == HEADER_DAMAGED;
    spool->is_taken = true;
    if (state == HEADER_SOUND) {
        copy->header = spool->header;
        spool_copy_take(copy, spool->descriptor, &spool->place);
        stream->damaged_items += copy->damaged_items;
        if (spool->is_left_out)
            spool_copy_drop_events(copy);
    }
    close_unless_held(stream, spool);
    uint32_t number = spool->header.replaced_by;
    struct stream_spool *next = number ? find_or_add(stream, number) : NULL;
    if (!next || next->is_taken)
        return NULL;
    next->is_left_out = spool->is_left_out;
    next->has_ended = spool->has_ended;
    next->owner = spool->owner;
    return next;
}

/* After an exec the next image's start is measured from where this one ended, so it stays until
 * that is certain to have been written. */
static bool has_given_all(const struct stream_spool *spool)
{
    return spool->header.replaced_by ||
           (spool->has_ended && !spool->is_needed && (!spool->owner || spool->was_idle));
}

void spool_stream_end(struct spool_stream *stream)
{
    VECTOR_EACH(&stream->spools, each) {
        struct stream_spool *spool = *each;
        const struct stream_spool *earlier = predecessor(stream, spool);
        if (!spool->header.used)
            spool->is_finished |= spool->was_idle;
        else if (spool->is_taken)
            spool->is_finished = has_given_all(spool);
        else /* a replacement that is being made, or never came about */
            spool->is_finished = spool->header.is_discarded ||
                                 (earlier && earlier->is_taken && has_given_all(earlier));
        spool->was_idle = spool->has_ended || !spool->header.used;
        if (spool->is_finished) {
            close_spool(spool);
            spool_place_free(&spool->place);
        }
    }
}

void spool_stream_skip(struct spool_stream *stream, const char *folder,
                       const struct recording *recording)
{
    stream_spool_list images = { 0 };
    spool_stream_begin(stream, folder, recording, &images);
    VECTOR_EACH(&images, first) {
        for (struct stream_spool *spool = *first; spool;) {
            struct spool_copy copy = { 0 };
            spool = spool_stream_take(stream, folder, spool, &copy);
            spool_copy_free(&copy);
        }
    }
    VECTOR_FREE(&images);
    spool_stream_end(stream);
}

void spool_stream_remove_finished(struct spool_stream *stream, const char *folder,
                                  struct recording *shared)
{
    VECTOR_EACH(&stream->spools, spool) {
        if ((*spool)->is_finished) {
            shared->removed_images++;
            spool_files_remove(folder, shared, (*spool)->number);
        }
    }
}

struct saved_place {
    uint32_t number;
    uint32_t is_finished;
    uint64_t chunk_count;
    uint64_t tally_count;
};

void spool_stream_save(const struct spool_stream *stream, struct buffer *bytes)
{
    VECTOR_EACH(&stream->spools, spool) {
        const struct spool_place *place = &(*spool)->place;
        struct saved_place saved = { (*spool)->number, (*spool)->is_finished,
                                     place->chunk_bytes.count, place->tallies.count };
        buffer_add(bytes, &saved, sizeof saved);
        if (saved.is_finished)
            continue;
        buffer_add(bytes, place->counters, sizeof place->counters);
        buffer_add(bytes, place->without_room, sizeof place->without_room);
        VECTOR_EACH(&place->chunk_bytes, size)
            buffer_add(bytes, size, sizeof *size);
        VECTOR_EACH(&place->tallies, values)
            buffer_add(bytes, values, sizeof *values);
    }
}

void spool_stream_restore(struct spool_stream *stream, struct cursor bytes)
{
    spool_stream_free(stream);
    for (struct saved_place saved; cursor_read(&bytes, &saved, sizeof saved);) {
        struct stream_spool *spool = find_or_add(stream, saved.number);
        struct spool_place *place = &spool->place;
        spool->is_finished = saved.is_finished;
        if (saved.is_finished)
            continue;
        cursor_read(&bytes, place->counters, sizeof place->counters);
        cursor_read(&bytes, place->without_room, sizeof place->without_room);
        for (uint32_t size; saved.chunk_count-- && cursor_read(&bytes, &size, sizeof size);)
            VECTOR_PUSH(&place->chunk_bytes, size);
        for (struct tally_values values;
             saved.tally_count-- && cursor_read(&bytes, &values, sizeof values);)
            VECTOR_PUSH(&place->tallies, values);
    }
}

void spool_stream_free(struct spool_stream *stream)
{
    VECTOR_EACH(&stream->spools, spool)
        free_spool(*spool);
    VECTOR_FREE(&stream->spools);
    word_map_free(&stream->spool_of_number);
}
