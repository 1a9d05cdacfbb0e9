/* Profiles a region of your own program, and labels what it is doing. docs/c-api.md is the manual.
 *
 * Functions that return an int give 0 or an errno value, leave errno alone, and on failure set
 * chiri_error(). All may be called from any thread. With CHIRI_DISABLE defined, every call compiles
 * to nothing, its arguments are not evaluated, and the library need not be linked. */
#ifndef CHIRI_CHIRI_H
#define CHIRI_CHIRI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum chiri_flag {
    CHIRI_EXACT = 1,        /* with heap or objects: count every allocation */
    CHIRI_EMBED_SOURCE = 2, /* store the source files in the profile */
    CHIRI_PAUSED = 4        /* measure nothing before chiri_resume() */
};

/* The options of `chiri record`. Begin with CHIRI_OPTIONS_INIT: a field that is 0 has its default.
 * Later versions add fields at the end, and tell by `size` which ones the caller knows. */
struct chiri_options {
    size_t size;
    const char *output;   /* "profile.chiri" */
    const char *modes;    /* "cpu"; or wall, heap, objects or calls, with commas between them */
    const char *source;   /* "auto"; or perf or timer */
    const char *clock;    /* with calls: "wall"; or process, thread or cycles */
    int64_t frequency_hz; /* 1000 */
    int64_t interval;     /* with heap or objects: the bytes or objects between samples */
    uint64_t flags;       /* of enum chiri_flag */
};

#define CHIRI_OPTIONS_INIT                                            \
    {                                                                 \
        sizeof(struct chiri_options), NULL, NULL, NULL, NULL, 0, 0, 0 \
    }

/* A label's value, made once by chiri_intern(). It lasts as long as the process. */
struct chiri_value;

/* Where one thread keeps its value for one key. It lasts as long as that thread. */
struct chiri_slot {
    const struct chiri_value *volatile value;
};

/* Stands for a span that has begun. 0 is none, and every function takes it. */
typedef uint64_t chiri_span;

#ifndef CHIRI_DISABLE

#pragma GCC visibility push(default)

/* Starts to profile every thread, and the children that fork() makes. `options` may be NULL. */
int chiri_start(const struct chiri_options *options);
/* Stops, and returns once the profile is saved. A program that exits need not call it. */
int chiri_stop(void);
/* Saves what has been measured so far as `path`, and goes on. */
int chiri_snapshot(const char *path);

/* These do not nest, and are async-signal-safe. */
int chiri_pause(void);
int chiri_resume(void);
/* 1 between chiri_start() and chiri_stop(), paused or not; else 0. */
int chiri_is_started(void);
/* 1 while anything profiles this process from inside: chiri_start() or `chiri record`; else 0. */
int chiri_is_recording(void);
/* The absolute path that this process's chiri_stop() will write, valid until the next start. NULL
 * when it will write none: in the child of a fork, or for a region of `chiri record`'s profile. */
const char *chiri_output(void);

/* Puts a named moment on the timeline. Does nothing unless the process is being profiled.
 * Async-signal-safe. */
int chiri_mark(const char *name);

/* Labels all that the calling thread does from now on; a NULL value takes the label off. There may
 * be 16 keys. Labels need no chiri_start(), and new threads inherit them. Async-signal-safe. */
int chiri_label(const char *key, const char *value);

/* The same in one store: look the slot and the values up once, and call chiri_set(). On failure,
 * chiri_slot_for() gives a slot that labels nothing, and chiri_intern() gives NULL. */
struct chiri_slot *chiri_slot_for(const char *key);
const struct chiri_value *chiri_intern(const char *text);
const struct chiri_value *chiri_intern_bytes(const void *bytes, size_t size);

/* Begins a span: a named interval, inside the span that the calling thread is in. The name is
 * copied. Gives 0 unless the process is being profiled. These five are async-signal-safe. */
chiri_span chiri_span_begin(const char *name);
/* The same, and what happens inside also has the label `key`, with the span's name for its value.
 */
chiri_span chiri_span_begin_labelled(const char *key, const char *name);
/* For a name that is known only later. On the thread that is in the span. */
void chiri_span_rename(chiri_span span, const char *name);
/* On any thread. A span that has ended is ignored. */
void chiri_span_end(chiri_span span);
/* For coroutines and event loops: puts the calling thread in `span`, or in none, and gives the span
 * that it was in. Their clocks run on. */
chiri_span chiri_span_switch(chiri_span span);

/* Only for a library that was loaded by dlopen(), and so does not see threads being made: a thread
 * that starts after chiri_start() is profiled from when it calls this. Calling it again is cheap.
 */
int chiri_register_thread(void);

/* For a Ruby extension, with the GVL held, before each chiri_start(): lets a library that was
 * loaded after the VM follow it from the first moment. While another thread is in this call it
 * sleeps as Ruby code does, and so may raise an interrupt. */
int chiri_attach_ruby(void);

/* The cause and the fix of the calling thread's last failure, or "". */
const char *chiri_error(void);

#pragma GCC visibility pop

static inline void chiri_span_end_at_(const chiri_span *span)
{
    chiri_span_end(*span);
}

/* A span from here to the end of the enclosing block, also if a C++ exception ends that. */
#define CHIRI_SPAN(name) CHIRI_SPAN_NUMBERED_(name, __COUNTER__)
#define CHIRI_SPAN_NUMBERED_(name, number) CHIRI_SPAN_VARIABLE_(name, number)
#define CHIRI_SPAN_VARIABLE_(name, number)                                                      \
    const chiri_span chiri_span_##number __attribute__((cleanup(chiri_span_end_at_), unused)) = \
        chiri_span_begin(name)

static inline void chiri_set(struct chiri_slot *slot, const struct chiri_value *value)
{
    slot->value = value;
}

static inline const struct chiri_value *chiri_get(const struct chiri_slot *slot)
{
    return slot->value;
}

#else

/* A branch that is never taken keeps the arguments in use, and the calls keep compilers from
 * warning of a statement without effect. */
#define CHIRI_NOTHING_ static inline __attribute__((always_inline))

CHIRI_NOTHING_ int chiri_zero_(size_t unused)
{
    (void)unused;
    return 0;
}

CHIRI_NOTHING_ void *chiri_null_(size_t unused)
{
    (void)unused;
    return NULL;
}

CHIRI_NOTHING_ chiri_span chiri_no_span_(size_t unused)
{
    (void)unused;
    return 0;
}

#define CHIRI_UNUSED_(argument) (0 ? (size_t)(argument) : 0)

#define chiri_start(options) chiri_zero_(CHIRI_UNUSED_(options))
#define chiri_stop() chiri_zero_(0)
#define chiri_snapshot(path) chiri_zero_(CHIRI_UNUSED_(path))
#define chiri_pause() chiri_zero_(0)
#define chiri_resume() chiri_zero_(0)
#define chiri_is_started() chiri_zero_(0)
#define chiri_is_recording() chiri_zero_(0)
#define chiri_output() ((const char *)chiri_null_(0))
#define chiri_mark(name) chiri_zero_(CHIRI_UNUSED_(name))
#define chiri_label(key, value) chiri_zero_(CHIRI_UNUSED_(key) + CHIRI_UNUSED_(value))
#define chiri_slot_for(key) ((struct chiri_slot *)chiri_null_(CHIRI_UNUSED_(key)))
#define chiri_intern(text) ((const struct chiri_value *)chiri_null_(CHIRI_UNUSED_(text)))
#define chiri_intern_bytes(bytes, size) \
    ((const struct chiri_value *)chiri_null_(CHIRI_UNUSED_(bytes) + CHIRI_UNUSED_(size)))
#define chiri_span_begin(name) chiri_no_span_(CHIRI_UNUSED_(name))
#define chiri_span_begin_labelled(key, name) \
    chiri_no_span_(CHIRI_UNUSED_(key) + CHIRI_UNUSED_(name))
#define chiri_span_rename(span, name) ((void)CHIRI_UNUSED_(span), (void)CHIRI_UNUSED_(name))
#define chiri_span_end(span) ((void)CHIRI_UNUSED_(span))
#define chiri_span_switch(span) chiri_no_span_(CHIRI_UNUSED_(span))
#define CHIRI_SPAN(name) ((void)CHIRI_UNUSED_(name))
#define chiri_register_thread() chiri_zero_(0)
#define chiri_attach_ruby() chiri_zero_(0)
#define chiri_error() ""
#define chiri_set(slot, value) ((void)CHIRI_UNUSED_(slot), (void)CHIRI_UNUSED_(value))
#define chiri_get(slot) ((const struct chiri_value *)chiri_null_(CHIRI_UNUSED_(slot)))

#endif

#ifdef __cplusplus
}
#endif

#endif
