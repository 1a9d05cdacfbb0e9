/* Allocates from the Boehm collector, as a program, or as a plugin of heap_plugin_host.c. A correct
 * profile shows 100 MB in make_garbage, of which the collector frees nearly all; 1 MB that stays in
 * keep_reachable; and 3 blocks, 5,300 bytes, in resize_and_free, of which none stays. */
#include <gc.h>

#include "gauntlet.h"

static void *reachable[1000];
static int events;

static void count_event(GC_EventType event)
{
    (void)event;
    events++;
}

PROFILED static void keep_reachable(void)
{
    for (int i = 0; i < 1000; i++)
        reachable[i] = GC_malloc(1000);
}

PROFILED static void make_garbage(void)
{
    for (int i = 0; i < 100000; i++)
        keep(GC_malloc_atomic(1000));
}

PROFILED static void resize_and_free(void)
{
    GC_free(GC_realloc(GC_malloc(100), 5000));
    GC_free(GC_malloc_uncollectable(200));
}

int run_collector(void)
{
    GC_INIT();
    GC_set_on_collection_event(count_event);
    keep_reachable();
    make_garbage();
    resize_and_free();
    GC_gcollect();
    keep(reachable);
    CHECK(events > 0, "the program's listener was not called");
    CHECK(GC_get_heap_size() < 20000000, "the garbage was kept alive");
    return report_ok();
}

int main(void)
{
    return run_collector();
}
