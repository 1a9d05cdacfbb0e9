/* The tool's side of a feature of the agent: one row that reads that feature's records and names
 * its frames. A spool was the program's to overwrite, so nothing in it is trusted. */
#ifndef TOOL_DECODE_READER_H
#define TOOL_DECODE_READER_H

#include "common/base/cursor.h"
#include "common/spool/format.h"
#include "tool/decode/mode.h"
#include "tool/decode/progress.h"
#include "tool/decode/window.h"
#include "tool/symbols/symbolizer.h"
#include "tool/util/word_map.h"

/* Readers are called in this order. */
enum reader_id {
    READER_THREAD_PROFILE,
    READER_RUBY,
    READER_PYTHON,
    READER_JIT,
    READER_KERNEL,
    READER_SPANS,
    READER_WALL,
    READER_HEAP,
    READER_CALLS,
    READER_OBJECTS,
    READER_API,
    READER_COUNT
};

struct image_module {
    struct module_record record;
    struct binary *binary;
};

struct resolved_node;

/* One spool. What is not marked otherwise lasts until the profile is finished. */
struct image {
    struct finalize *finalize;
    struct spool_header header;
    const struct image *forked_from; /* or NULL */
    process_id process;
    bool has_ended;             /* before the end of a window that is not the last */
    bool has_only_waits;        /* of a process whose CPU samples are in another */
    bool has_names_for_forks;   /* a reader needs it for as long as they run */
    void *states[READER_COUNT]; /* each reader's own */

    /* Until the image ends. */
    struct cursor bytes;
    VECTOR(struct image_module) modules;
    struct word_map module_indexes; /* by number */
    struct word_map names;
    struct word_map threads;
    struct word_map label_sets;
    struct word_map node_indexes;
    VECTOR(struct resolved_node) nodes;
};

struct finalize {
    const struct recording *recording;
    const char *folder;
    struct profile *profile;
    struct symbolizer *symbolizer;
    progress_function *progress;
    struct window *window;             /* or NULL */
    VECTOR(struct image *) images;     /* by number */
    struct word_map image_of_number;   /* by first_number: its last one's index, plus one */
    struct word_map last_image_of_pid; /* the same */
    struct word_map thread_of_tid;     /* by a pair of the process and the id */
    struct word_map binary_of_file[2]; /* by has_only_waits, then by a hash of the identity */
    uint32_t metrics[METER_COUNT]
                    [MODE_MAX_METRICS]; /* the profile's index of each mode's metrics */
    uint32_t timeline_meter;
    int64_t damaged_items;
    bool is_continued; /* an earlier profile has the beginning of the recording */
    bool has_regions;  /* whose own times are then the profile's */
    void *states[READER_COUNT];
};

/* One frame word being added to a stack. Times are a spool's: on CLOCK_MONOTONIC. */
struct stack_step {
    frame_word word;
    int64_t time_ns;
    stack_id stack; /* in: the callers; out: with what the word stands for */
    /* A reader whose answer depends on the time narrows this, which holds `time_ns`. */
    int64_t valid_from_ns;
    int64_t valid_until_ns; /* exclusive */
};

/* A sample or a tally. */
struct measurement {
    enum meter meter;
    uint32_t thread;
    spool_ref stack;
    spool_ref labels;
    int64_t time_ns;                  /* a tally's is when it was made */
    int64_t values[MODE_MAX_METRICS]; /* a tally's are its changes since the last profile */
    bool is_tally;
    const int64_t *totals;    /* a tally's values as they stand, for a mode that has levels */
    labels_id renamed_labels; /* in place of `labels`, if a reader sets it */
    uint32_t join;            /* a request of modes/wall_joins.h, or 0 */
    /* One more label, which a reader may set. */
    string_id label_key;
    string_id label_value;
};

/* Any hook may be NULL. */
struct reader {
    enum reader_id id;
    /* Images come in the order of their numbers, so a fork's parent has ended before it begins. */
    void (*begin_image)(struct image *image);
    /* Every definition and every new event that is not the runtime's own, in the order of each
     * thread's writing, after all names, modules and threads are known, and before any sample. */
    void (*read_record)(struct image *image, uint32_t thread, uint32_t type, struct cursor record);
    /* After the image's records, before its samples and tallies. */
    void (*end_records)(struct image *image);
    /* Returns whether it has dealt with the word. Otherwise it may have made the word more exact;
     * the next reader is asked, and last the runtime's own kinds are known. */
    bool (*extend_stack)(struct image *image, struct stack_step *step);
    /* May change the measurement. Returns whether it has dealt with it, or it is to be added. */
    bool (*read_measurement)(struct image *image, struct measurement *measurement);
    void (*end_image)(struct image *image);
    /* After all images, before code and sources are captured. Frees the reader's states. */
    void (*finish)(struct finalize *finalize);
};

REGISTRY_DECLARE(chiri_readers, struct reader);

/* NULL for an id without a row. */
const struct reader *reader_with_id(enum reader_id id);

#define READERS_CALL(hook, ...)                                               \
    do {                                                                      \
        for (enum reader_id each_id = 0; each_id < READER_COUNT; each_id++) { \
            const struct reader *each = reader_with_id(each_id);              \
            if (each && each->hook)                                           \
                each->hook(__VA_ARGS__);                                      \
        }                                                                     \
    } while (0)

/* What readers may ask of an image that has not ended. */

/* 0 for a name that was lost. */
string_id image_name(const struct image *image, uint32_t number);
thread_id image_thread(struct image *image, uint32_t number);
/* NULL for a module that was lost. */
const struct image_module *image_module(const struct image *image, uint32_t number);
labels_id image_labels(struct image *image, spool_ref labels);
stack_id image_stack(struct image *image, spool_ref stack, int64_t time_ns);
/* Adds the values to the mode's metrics, and returns the profile's sample. */
uint32_t image_add_measurement(struct image *image, const struct measurement *measurement);

/* A spool's time as the profile counts it. What was written just after a cut goes to the start of
 * the next window. */
static inline int64_t image_profile_time(const struct image *image, int64_t time_ns)
{
    const struct window *window = image->finalize->window;
    if (window)
        time_ns = LESSER(GREATER(time_ns, window->start_ns), window->end_ns);
    int64_t start_ns = window ? window->start_ns : image->finalize->recording->start_ns;
    return (int64_t)((uint64_t)time_ns - (uint64_t)start_ns);
}

/* Otherwise the next spool has taken over what is live, or nothing is any more. */
static inline bool image_has_levels(const struct image *image)
{
    return !image->header.replaced_by && !image->has_ended;
}

/* A cursor at an offset of the spool; it has failed if there is none. */
struct cursor image_cursor_at(const struct image *image, spool_ref ref);

#endif
