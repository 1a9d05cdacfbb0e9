/* The layout of a spool: one shared file mapping for each process image.
 *
 * After the header, space is only ever handed out, never moved or freed. It holds the nodes of the
 * tree of stacks, tallies that are added to in place, and chunks of records, each with one writer.
 * Everything is complete before one atomic store makes it reachable, so whatever kills the process,
 * all that can be reached can be read. */
#ifndef COMMON_SPOOL_FORMAT_H
#define COMMON_SPOOL_FORMAT_H

#include "common/spool/frame_word.h"
#include "common/spool/recording.h"

#define SPOOL_MAGIC "chirispl"
/* A spool's file is this, followed by its image number. */
#define SPOOL_FILE_PREFIX "image-"

/* An offset in the spool, in units of SPOOL_UNIT_BYTES; 0 is none. */
typedef uint32_t spool_ref;
enum { SPOOL_UNIT_BYTES = 8 };
/* For readers: the stack of what found no room. It lies in the header, so no node has it. */
enum { SPOOL_STACK_NO_ROOM = 1 };

/* A stack or a set of labels: `frame` after those of `parent`, which has a lower offset. The other
 * links are the writers' index: a node's children form a digital search tree. */
struct spool_node {
    frame_word frame;
    spool_ref parent;
    _Atomic spool_ref children;
    _Atomic spool_ref siblings[2];
};

/* Sums for one stack (the node's parent), thread and set of labels. */
struct spool_tally {
    struct spool_node node;
    spool_ref previous;
    uint32_t value_count;
    int64_t created_ns;
    _Atomic int64_t values[]; /* the meter's */
};

enum { TALLY_THREAD_SHIFT = 32, TALLY_METER_SHIFT = 56, SPOOL_MAX_THREADS = 1 << 24 };
/* The values of the meters that spool_sample() serves. */
enum { TALLY_VALUE, TALLY_SAMPLES, TALLY_SAMPLED_VALUES };

enum { LABEL_KEY_SHIFT = 30 };
/* Stands for every new value once a process has had too many. */
#define LABEL_OTHER_VALUES "[too many labels]"

struct spool_chunk {
    spool_ref previous;
    uint32_t thread;
    uint32_t capacity;
    _Atomic uint32_t committed; /* bytes of whole records, which follow */
};

enum spool_counter {
    COUNTER_LOST_SAMPLES,  /* no room, or no stack could be stored */
    COUNTER_LOST_RECORDS,  /* no room for a name or another record */
    COUNTER_LOST_THREADS,  /* could not be sampled at all */
    COUNTER_PERF_THREADS,  /* sampled on perf events */
    COUNTER_TIMER_THREADS, /* sampled on a CPU timer alone */
    COUNTER_PERF_ERRNO,    /* why, when it was not asked for */
    COUNTER_TIMELINE_BYTES,
    COUNTER_SHORTENED_STACKS, /* because the spool was nearly full */
    COUNTER_START_CPU_NS,     /* the first thread's CPU clock when the agent started */
    COUNTER_ACCOUNTED_CPU_NS, /* how far along that clock its samples reach */
    COUNTER_SETUP_NS,         /* CPU time in no sample: the agent's, as threads start and end */
    COUNTER_BLOCKED_NS,       /* CPU time in which the signal could not come */
    COUNTER_GROWTH_ERRNO,     /* why the spool last could not grow, below its capacity */
    COUNTER_LOST_NAMES,       /* the agent had no memory for a name or a module */
    COUNTER_LUMPED_LABELS,    /* label values that became LABEL_OTHER_VALUES */
    COUNTER_COUNT
};

/* A spool that chiri writes from outside can still grow after its process has ended. */
enum outside_writer { OUTSIDE_WRITER_NONE, OUTSIDE_WRITER_OPEN, OUTSIDE_WRITER_CLOSED };

struct spool_header {
    char magic[8];
    uint32_t version;
    uint32_t architecture;
    uint32_t number;      /* from 1, in the order in which the recording's images began */
    uint32_t forked_from; /* an image's `first_number`, or 0 */
    /* Numbers of spools of the same image, or 0. The next counts only once this one names it. */
    uint32_t replaces;
    _Atomic uint32_t replaced_by;
    uint32_t pid;
    uint16_t is_from_start; /* the agent was there when the image began */
    uint16_t is_discarded;  /* no part of the profile */
    int64_t start_ns;
    char program[64];
    _Atomic uint64_t capacity; /* falls if the program limits its address space */
    _Atomic uint64_t used;
    _Atomic uint64_t reserved; /* bytes that have their space on disk */
    _Atomic uint32_t failures; /* of reserving more */
    _Atomic uint32_t thread_count;
    _Atomic spool_ref last_chunk;
    _Atomic spool_ref last_tally;
    _Atomic spool_ref roots; /* the children of "no node" */
    _Atomic int64_t counters[COUNTER_COUNT];
    /* What the samples that found no room measured, which keeps the totals right. */
    _Atomic int64_t without_room[METER_COUNT][TALLY_SAMPLED_VALUES];
    uint32_t first_number;  /* of the image's first spool */
    uint32_t root_pid;      /* of the process that it comes from by fork alone; or its own */
    uint32_t pid_namespace; /* its inode; 0: the recorder's, or unknown */
    _Atomic uint32_t outside_writer;
};

/* Each part of the agent numbers its own records from its FIRST, in a header of its own here. */
enum record_type {
    RECORD_SAMPLE = 1,
    RECORD_TIMELINE_SAMPLE, /* its value is in a tally too */
    RECORD_THREAD,
    RECORD_MODULE,
    RECORD_NAME,
    RECORD_NOTE,
    RECORD_PASSING_NOTE, /* for the one window in which it is written */
    RECORD_TITLE,
    RECORD_FIRST_OF_FEATURES = 32,
    RECORD_FIRST_RUBY = RECORD_FIRST_OF_FEATURES,
    RECORD_FIRST_JIT = 64,
    RECORD_FIRST_HEAP = 96,
    RECORD_FIRST_API = 112,
    RECORD_FIRST_SPANS = 120,
    RECORD_FIRST_CALLS = 128,
    RECORD_FIRST_OBJECTS = 144,
    RECORD_FIRST_KERNEL = 176,
    RECORD_FIRST_PYTHON = 208,
};

/* A record is this, `size` bytes, and padding to a multiple of SPOOL_UNIT_BYTES. */
struct record_head {
    uint32_t type;
    uint32_t size;
};

enum { RECORD_MAX_BYTES = 16 << 20 };

struct sample_record {
    int64_t time_ns;
    int64_t value : 48;
    uint64_t meter : 8;
    uint64_t count : 8; /* 0 for time that is carried by no sample of its own */
    spool_ref stack;
    spool_ref labels;
};

/* Describes the chunk's thread. The last one counts. */
struct thread_record {
    uint32_t tid;
    char name[16];
};

enum module_flag { MODULE_IS_EXECUTABLE = 1, MODULE_IS_AGENT = 2 };

/* Followed by the path, its NUL, and the contents of a module that is in no file. */
struct module_record {
    uint32_t number;
    uint16_t flags;
    uint16_t build_id_size;
    uint8_t build_id[32];
    uint64_t start; /* where it was loaded */
    uint64_t end;
    uint64_t bias;
    /* The file's, or 0. They find it among those that the recorder holds, and stand in for a
     * missing build id. */
    int64_t file_size;
    int64_t modified_ns;
    uint64_t device;
    uint64_t inode;
};

/* Followed by the name's bytes. */
struct name_record {
    uint32_t number;
};

/* Followed by what the process goes by in the place of its program's name. The latest counts. */
struct title_record {
    int64_t time_ns;
};

/* Followed by the text, for the profile's notes. */
struct note_record {
    uint32_t is_warning;
};

#endif
