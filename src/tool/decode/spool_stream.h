/* A recording's spools, read again and again: which there are, in what order they are to be read,
 * how far each has been, and which have nothing more to give. */
#ifndef TOOL_DECODE_SPOOL_STREAM_H
#define TOOL_DECODE_SPOOL_STREAM_H

#include <sys/types.h>

#include "tool/decode/spool_copy.h"
#include "tool/util/word_map.h"

struct stream_spool {
    uint32_t number;
    struct spool_place place;
    bool is_finished; /* it is never read again */
    bool was_idle;    /* at the last reading it had ended, or had not been begun */
    int descriptor;   /* or -1 */

    /* As of the present reading. */
    struct spool_header header;
    bool is_taken;
    bool is_left_out; /* only its definitions count */
    bool has_ended;   /* its process, or by exec its image */
    bool is_needed;   /* though it has ended; for the reader to set */
    pid_t owner;      /* while it has not */
};

/* Start with zeroes. */
struct spool_stream {
    /* Another process may remove the spools, so they are held open from one reading to the next. */
    bool holds_spools;
    pid_t family; /* for the reader: if not 0, only this process and its descendants count */
    VECTOR(struct stream_spool *) spools;
    struct word_map spool_of_number; /* pointers */
    int64_t damaged_items;           /* in the present reading */
};

typedef VECTOR(struct stream_spool *) stream_spool_list;

/* Begins a reading: gives the first unfinished spool of each image, in the order in which the
 * images began. False, with errno set, if the folder cannot be read. */
bool spool_stream_begin(struct spool_stream *stream, const char *folder,
                        const struct recording *recording, stream_spool_list *images);

/* Sets `has_ended` and `owner`; for before the spools are taken, so that nothing comes after. */
void spool_stream_find_ended(const stream_spool_list *images);

/* Copies what is new, unless the spool is unreadable, and moves its place. Returns the spool that
 * has replaced it, or NULL. */
struct stream_spool *spool_stream_take(struct spool_stream *stream, const char *folder,
                                       struct stream_spool *spool, struct spool_copy *copy);

/* Ends a reading: sets `is_finished`. */
void spool_stream_end(struct spool_stream *stream);

/* A reading that gives nothing: the next has only what comes from now on. */
void spool_stream_skip(struct spool_stream *stream, const char *folder,
                       const struct recording *recording);

/* Deletes the spools that are finished, and counts them in the recording. */
void spool_stream_remove_finished(struct spool_stream *stream, const char *folder,
                                  struct recording *shared);

/* The places, for another process to go on from, or for this one to go back to. */
void spool_stream_save(const struct spool_stream *stream, struct buffer *bytes);
void spool_stream_restore(struct spool_stream *stream, struct cursor bytes);

void spool_stream_free(struct spool_stream *stream);

#endif
