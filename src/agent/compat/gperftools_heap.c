/* gperftools' heap-profiler.h, and HEAPPROFILE. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent/api/bridge.h"
#include "agent/compat/gperftools.h"
#include "agent/compat/gperftools_files.h"
#include "chiri/compat/gperftools/heap-profiler.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum { DUMP_NUMBER_LIMIT = 1000 };

/* Each makes a dump when it has grown by its interval since the last one. */
enum trigger { ALLOCATED, FREED, IN_USE, SECONDS, TRIGGER_COUNT };

static const struct {
    const char *variable;
    int64_t fallback;
} intervals[TRIGGER_COUNT] = {
    [ALLOCATED] = { "HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30 },
    [FREED] = { "HEAP_PROFILE_DEALLOCATION_INTERVAL", 0 },
    [IN_USE] = { "HEAP_PROFILE_INUSE_INTERVAL", 100 << 20 },
    [SECONDS] = { "HEAP_PROFILE_TIME_INTERVAL", 0 },
};

static struct {
    _Atomic int64_t level;
    _Atomic int64_t at_last_dump;
    int64_t interval;
} triggers[TRIGGER_COUNT];

static _Atomic bool is_running;
static _Atomic bool is_dump_wanted;
static char prefix[PATH_MAX];
static unsigned dump_count;

static void dump(void)
{
    static char path[PATH_MAX];
    is_dump_wanted = false;
    if (!is_running)
        return;
    struct text text = text_over(path, sizeof path);
    text_add(&text, prefix);
    text_add(&text, ".");
    dump_count++;
    for (unsigned place = DUMP_NUMBER_LIMIT; place > dump_count; place /= 10)
        text_add(&text, "0");
    text_add_number(&text, dump_count, 10);
    text_add(&text, ".heap");
    struct output output = { 0 };
    files_add_heap_profile(&output);
    output_save(&output, path, 0);
    output_free(&output);
}

/* When the drop-in is in use, the next change of the heap tries again. */
static void dump_soon(void)
{
    is_dump_wanted = true;
    if (!dropin_try_lock())
        return;
    if (is_dump_wanted)
        dump();
    dropin_unlock();
}

static bool is_due(enum trigger which)
{
    int64_t interval = triggers[which].interval;
    return interval > 0 &&
           triggers[which].level - triggers[which].at_last_dump >= interval + (which == IN_USE);
}

static void watch(int64_t change_bytes, int64_t live_bytes)
{
    triggers[change_bytes > 0 ? ALLOCATED : FREED].level += llabs(change_bytes);
    atomic_store_explicit(&triggers[IN_USE].level, live_bytes, memory_order_relaxed);
    if (triggers[SECONDS].interval > 0)
        triggers[SECONDS].level = clock_now_ns() / NS_PER_SECOND;
    bool has_grown = is_due(ALLOCATED) || is_due(FREED) || is_due(IN_USE) || is_due(SECONDS);
    for (enum trigger each = 0; has_grown && each < TRIGGER_COUNT; each++)
        triggers[each].at_last_dump = GREATER(triggers[each].at_last_dump, triggers[each].level);
    if (has_grown || is_dump_wanted)
        dump_soon();
}

static void reset_triggers(void)
{
    for (enum trigger each = 0; each < TRIGGER_COUNT; each++)
        triggers[each].level = triggers[each].at_last_dump =
            each == SECONDS ? clock_now_ns() / NS_PER_SECOND : 0;
    dump_count = 0;
    is_dump_wanted = false;
}

/* A child has only its own allocations, and must not write over its parent's files. */
void heap_profiler_rename_for_child(void)
{
    struct text text = { .bytes = prefix, .capacity = sizeof prefix, .size = strlen(prefix) };
    text_add(&text, "_");
    text_add_number(&text, SYSTEM_CALL(SYS_getpid), 10);
    reset_triggers();
}

void HeapProfilerStart(const char *given)
{
    static char output[PATH_MAX];
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, files_find_operators);
    if (!given || !dropin_lock())
        return;
    if (!is_running && dropin_absolute_path(prefix, given, "") &&
        dropin_absolute_path(output, given, ".chiri") && dropin_need(DROPIN_NEEDS_HEAP, output)) {
        for (enum trigger each = 0; each < TRIGGER_COUNT; each++)
            triggers[each].interval =
                dropin_number_from(intervals[each].variable, intervals[each].fallback);
        reset_triggers();
        is_running = true;
        chiri_private_watch_heap(watch);
    }
    dropin_unlock();
}

void HeapProfilerStop(void)
{
    if (!dropin_lock())
        return;
    is_running = false;
    chiri_private_watch_heap(NULL);
    dropin_release(DROPIN_NEEDS_HEAP);
    dropin_unlock();
}

void HeapProfilerDump(const char *reason)
{
    (void)reason;
    if (!dropin_lock())
        return;
    dump();
    dropin_unlock();
}

int IsHeapProfilerRunning(void)
{
    return is_running;
}

char *GetHeapProfile(void)
{
    struct output output = { 0 };
    if (dropin_lock()) {
        if (is_running)
            files_add_heap_profile(&output);
        dropin_unlock();
    }
    char *text = output.has_failed ? NULL : strndup(output.bytes ? output.bytes : "", output.size);
    output_free(&output);
    return text;
}

static void on_dump_signal(int number)
{
    (void)number;
    dump_soon();
}

void heap_profiler_load(void)
{
    static char path[PATH_MAX];
    if (!dropin_path_from("HEAPPROFILE", path))
        return;
    dropin_handle_signal_from("HEAPPROFILESIGNAL", on_dump_signal);
    HeapProfilerStart(path);
    if (!is_running)
        dropin_complain("HEAPPROFILE", *chiri_error() ? chiri_error() : "its path is too long");
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (!dropin_lock())
        return;
    dump();
    is_running = false;
    dropin_unlock();
}
