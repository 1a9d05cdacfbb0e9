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
enum gauge { ALLOCATED, FREED, IN_USE, SECONDS, GAUGE_COUNT };

static const struct {
    const char *variable;
    int64_t usual;
} intervals[GAUGE_COUNT] = {
    [ALLOCATED] = { "HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30 },
    [FREED] = { "HEAP_PROFILE_DEALLOCATION_INTERVAL", 0 },
    [IN_USE] = { "HEAP_PROFILE_INUSE_INTERVAL", 100 << 20 },
    [SECONDS] = { "HEAP_PROFILE_TIME_INTERVAL", 0 },
};

static struct {
    _Atomic int64_t level;
    _Atomic int64_t at_last_dump;
    int64_t interval;
} gauges[GAUGE_COUNT];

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
    struct sheet sheet = { 0 };
    files_add_heap_profile(&sheet);
    sheet_save(&sheet, path, 0);
    sheet_free(&sheet);
}

/* When the front is in use, the next change of the heap tries again. */
static void dump_soon(void)
{
    is_dump_wanted = true;
    if (!front_try_lock())
        return;
    if (is_dump_wanted)
        dump();
    front_unlock();
}

static bool is_due(enum gauge which)
{
    int64_t interval = gauges[which].interval;
    return interval > 0 &&
           gauges[which].level - gauges[which].at_last_dump >= interval + (which == IN_USE);
}

static void watch(int64_t change_bytes, int64_t live_bytes)
{
    gauges[change_bytes > 0 ? ALLOCATED : FREED].level += llabs(change_bytes);
    atomic_store_explicit(&gauges[IN_USE].level, live_bytes, memory_order_relaxed);
    if (gauges[SECONDS].interval > 0)
        gauges[SECONDS].level = clock_now_ns() / NS_PER_SECOND;
    bool has_grown = is_due(ALLOCATED) || is_due(FREED) || is_due(IN_USE) || is_due(SECONDS);
    for (enum gauge each = 0; has_grown && each < GAUGE_COUNT; each++)
        gauges[each].at_last_dump = GREATER(gauges[each].at_last_dump, gauges[each].level);
    if (has_grown || is_dump_wanted)
        dump_soon();
}

static void reset_gauges(void)
{
    for (enum gauge each = 0; each < GAUGE_COUNT; each++)
        gauges[each].level = gauges[each].at_last_dump =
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
    reset_gauges();
}

void HeapProfilerStart(const char *given)
{
    static char output[PATH_MAX];
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, files_find_operators);
    if (!given || !front_lock())
        return;
    if (!is_running && front_absolute_path(prefix, given, "") &&
        front_absolute_path(output, given, ".chiri") && front_need(FRONT_NEEDS_HEAP, output)) {
        for (enum gauge each = 0; each < GAUGE_COUNT; each++)
            gauges[each].interval =
                front_number_from(intervals[each].variable, intervals[each].usual);
        reset_gauges();
        is_running = true;
        chiri_private_watch_heap(watch);
    }
    front_unlock();
}

void HeapProfilerStop(void)
{
    if (!front_lock())
        return;
    is_running = false;
    chiri_private_watch_heap(NULL);
    front_release(FRONT_NEEDS_HEAP);
    front_unlock();
}

void HeapProfilerDump(const char *reason)
{
    (void)reason;
    if (!front_lock())
        return;
    dump();
    front_unlock();
}

int IsHeapProfilerRunning(void)
{
    return is_running;
}

char *GetHeapProfile(void)
{
    struct sheet sheet = { 0 };
    if (front_lock()) {
        if (is_running)
            files_add_heap_profile(&sheet);
        front_unlock();
    }
    char *text = sheet.has_failed ? NULL : strndup(sheet.bytes ? sheet.bytes : "", sheet.size);
    sheet_free(&sheet);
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
    if (!front_path_from("HEAPPROFILE", path))
        return;
    front_handle_signal_from("HEAPPROFILESIGNAL", on_dump_signal);
    HeapProfilerStart(path);
    if (!is_running)
        front_complain("HEAPPROFILE", *chiri_error() ? chiri_error() : "its path is too long");
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (!front_lock())
        return;
    dump();
    is_running = false;
    front_unlock();
}
