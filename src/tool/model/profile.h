/* The model: one profile, whatever made it. Recorders and importers fill it through builder.h;
 * everything else takes it as const.
 *
 * Items refer to each other by index. Index 0 of strings, modules, functions, frames, stacks,
 * processes, threads, label sets and spans is a blank item that means "none", so that it can always
 * be read. Strings are bytes in no particular encoding: show them through util/escape.h.
 * Profiles store the numbers of these enums: add at the end. */
#ifndef TOOL_MODEL_PROFILE_H
#define TOOL_MODEL_PROFILE_H

#include "common/base/architecture.h"
#include "tool/model/category.h"
#include "tool/util/arena.h"
#include "tool/util/error.h"

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t function_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;
typedef uint32_t labels_id;
typedef uint32_t span_id;

enum { PROFILE_MAX_METRICS = 64 };

/* Frames that are not code. */
#define FRAME_NAME_KERNEL "[kernel]"
#define FRAME_NAME_GC "[gc]"
#define FRAME_NAME_OMITTED "[frames omitted]"
#define FRAME_NAME_TRUNCATED "[truncated]"

/* Labels that chiri sets itself: an allocated object's class, and what a thread was doing. */
#define LABEL_CLASS "class"
#define LABEL_STATE "state"
#define STATE_RUNNING "running"
#define STATE_READY "ready"
#define STATE_LOCK "lock"
/* A set has this once for each span that was open, the outermost first. */
#define LABEL_SPAN "span"
/* Set by the spans of a server's units of work. */
#define LABEL_REQUEST "request"
#define LABEL_JOB "job"

enum metric_flag {
    METRIC_ESTIMATED = 1, /* scaled up from a sample of the events */
    METRIC_EXACT = 2,     /* every event was counted, so there is no sampling noise */
    /* The number of calls of the stack's last function: it makes no sense summed over callees. */
    METRIC_COUNTS_CALLS = 4,
    /* A level, such as the bytes that are live: it makes no sense summed over windows. */
    METRIC_LEVEL = 8,
};

struct metric {
    string_id name;
    string_id unit; /* one of util/units.h, wherever the source's unit can be converted */
    uint32_t flags;
};

/* An executable, a library, a gem, or a process's generated code. */
struct module {
    string_id name; /* the row of --by module */
    string_id path;
    string_id build_id; /* in hexadecimal */
};

enum function_kind {
    FUNCTION_NATIVE,
    FUNCTION_INTERPRETED, /* an interpreter's: even when compiled, or written in C */
    FUNCTION_GENERATED,   /* made at run time, and none of those */
    FUNCTION_KERNEL,
    FUNCTION_PSEUDO, /* in brackets: not code */
    FUNCTION_KIND_COUNT
};

enum function_flag {
    FUNCTION_UNNAMED = 1,   /* has no symbol: its name is made from its address */
    FUNCTION_PLUMBING = 2,  /* an interpreter's own: hidden above an interpreted frame */
    FUNCTION_ALLOCATOR = 4, /* a wrapper of the allocator: memory is charged to its caller */
};

/* The flags of an interpreted function have its enum language_id from this bit up. */
enum { FUNCTION_LANGUAGE_SHIFT = 4 };

/* One row of a report. Name, module, file and kind make its identity. */
struct function {
    string_id name;
    string_id symbol; /* the mangled name, where it differs */
    string_id owner;  /* a method's class */
    module_id module;
    string_id file;
    uint32_t first_line;
    uint8_t kind;
    uint8_t flags;
};

/* A place in a function. An inlined call is a frame of its own, with its caller's address. */
struct frame {
    function_id function;
    string_id file;
    uint32_t line; /* 0: unknown */
    /* In the terms of the function's module, as its ELF file has them; 0: unknown. A caller's
     * address lies inside the call instruction: it is the return address less one. */
    uint64_t address;
    uint8_t category;
    bool is_inlined; /* into the frame before it on the stack */
};

/* A node of the tree of all stacks. A parent's index is below its children's. */
struct stack {
    stack_id parent;
    frame_id frame;
    uint32_t depth;   /* derived */
    uint8_t category; /* derived */
};

struct process {
    uint32_t pid;
    string_id name;
};

struct thread {
    process_id process;
    uint32_t tid;
    string_id name;
};

/* A set of labels, as a list: this pair and the set `rest`, whose index is lower. */
struct labels {
    labels_id rest;
    string_id key;
    string_id value;
};

/* All that was measured for one stack in one thread under one set of labels. */
struct sample {
    stack_id stack;
    thread_id thread;
    labels_id labels;
    /* Of a wait for a lock: where its holder was meanwhile, and which thread that is; or 0. */
    stack_id holder;
    thread_id holder_thread;
};

/* When a part of a sample happened. Events may cover less than the samples do: totals never come
 * from them. Every time_ns counts from the start of the recording. */
struct event {
    int64_t time_ns; /* the end of the stretch that it stands for */
    int64_t value;   /* of the profile's timeline_metric */
    uint32_t sample;
};

struct marker {
    int64_t time_ns;
    thread_id thread;
    string_id name;
};

/* A level at a moment, such as the size of the heap. A process's points of one name are a curve. */
struct point {
    int64_t time_ns;
    int64_t value;
    process_id process;
    string_id name;
    string_id unit;
};

/* One named interval, of those that were kept: the slowest. Its last LABEL_SPAN is its own name. */
struct span {
    int64_t time_ns; /* of its beginning, which may be before the profile's */
    int64_t duration_ns;
    thread_id thread;
    labels_id labels;
};

/* All spans of one thread and set of labels that took about as long as each other. */
struct span_total {
    thread_id thread;
    labels_id labels;
    int64_t count;
    int64_t total_ns;
    int64_t max_ns;
};

/* Spans of one name that ran many times inside one span with these labels, at any depth. */
struct span_repeat {
    span_id span; /* that one; or 0 for the sum over all, kept or not */
    thread_id thread;
    labels_id labels;
    string_id name;
    int64_t outer_count; /* the spans in which that happened */
    int64_t count;
    int64_t most; /* in one of them */
    int64_t total_ns;
};

/* Where a repeated span ended, and about how often. */
struct span_site {
    stack_id stack;
    labels_id labels;
    int64_t count;
};

/* The calls from one place to one function, in a profile that has no stacks. */
struct edge {
    frame_id caller;
    function_id callee;
    int64_t calls;
};

/* From `address` up to the next row, the code belongs to `stack`: the function's own frame,
 * followed by those inlined into it there. The frames have no address. */
struct code_line {
    uint64_t address;
    stack_id stack;
};

/* The name of an address that the code calls, jumps to or reads. */
struct code_target {
    uint64_t address;
    string_id name;
};

/* One stretch of a function's machine code. Its arrays are sorted by address, in the arena. */
struct code {
    function_id function;
    uint64_t address;
    const uint8_t *bytes;
    uint32_t size;
    const struct code_line *lines;
    uint32_t line_count;
    const struct code_target *targets;
    uint32_t target_count;
};

/* A source file as it was when the profile was made. */
struct source {
    string_id path;
    uint64_t size;
    uint64_t hash;             /* hash_bytes() of its contents */
    const char *text;          /* NULL unless embedded */
    bool is_newer_than_binary; /* so it may already have differed from what was compiled */
};

/* Something known about the whole run: a text, or a number with its unit. facts.h has the names. */
struct fact {
    string_id name;
    string_id text;
    string_id unit;
    int64_t number;
};

enum note_level {
    NOTE_HINT,    /* shown in the summary and by info */
    NOTE_WARNING, /* numbers or names are affected: shown with every report too */
};

/* What a reader of the profile must be told, with its fix. */
struct note {
    string_id text;
    uint8_t level;
};

struct profile {
    struct arena arena;
    enum architecture architecture;
    uint32_t default_metric;
    uint32_t timeline_metric;
    /* The source knew callers but not stacks: each sample's stack is one frame, and the totals of
     * functions come from `edges`. */
    bool has_edges_only;

    VECTOR(const char *) strings;
    VECTOR(struct metric) metrics;
    VECTOR(struct module) modules;
    VECTOR(struct function) functions;
    VECTOR(struct frame) frames;
    VECTOR(struct stack) stacks;
    VECTOR(struct process) processes;
    VECTOR(struct thread) threads;
    VECTOR(struct labels) labels;
    VECTOR(struct sample) samples;
    VECTOR(int64_t) sample_values; /* one a metric for each sample */
    VECTOR(struct edge) edges;
    VECTOR(int64_t)
    edge_values; /* one a metric for each edge: the callee's cost and its callees' */
    VECTOR(struct event) events; /* events, markers and points are sorted by time */
    VECTOR(struct marker) markers;
    VECTOR(struct point) points;
    VECTOR(struct span) spans;
    VECTOR(struct span_total) span_totals;
    VECTOR(struct span_repeat) span_repeats;
    VECTOR(struct span_site) span_sites;
    VECTOR(struct code) code;
    VECTOR(struct source) sources;
    VECTOR(struct fact) facts;
    VECTOR(struct note) notes;

    struct profile_indexes *indexes; /* the builder's */
};

/* NULL is allowed. */
void profile_free(struct profile *profile);

static inline const char *profile_string(const struct profile *profile, string_id id)
{
    return profile->strings.items[id];
}

static inline const int64_t *profile_sample_values(const struct profile *profile, size_t sample)
{
    return &profile->sample_values.items[sample * profile->metrics.count];
}

static inline const int64_t *profile_edge_values(const struct profile *profile, size_t edge)
{
    return &profile->edge_values.items[edge * profile->metrics.count];
}

/* A pass over all stacks jumps to each one's parent, and in a large profile waits for memory there.
 * It prefetches for the stack that is this far ahead. */
enum { PROFILE_PREFETCH_STACKS = 32 };

/* The last frame of a stack, and its function. */
static inline const struct frame *profile_leaf(const struct profile *profile, stack_id stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static inline const struct function *profile_leaf_function(const struct profile *profile,
                                                           stack_id stack)
{
    return &profile->functions.items[profile_leaf(profile, stack)->function];
}

/* The metric's index, or -1. */
int profile_find_metric(const struct profile *profile, const char *name);
int64_t profile_total(const struct profile *profile, size_t metric);
/* The value of a label in a set, or 0. */
string_id profile_label(const struct profile *profile, labels_id labels, const char *key);

#endif
