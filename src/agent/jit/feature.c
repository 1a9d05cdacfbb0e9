/* Takes part in every session. A program without generated code pays one test for each stack. */
#include <pthread.h>

#include "agent/jit/dump_tables.h"
#include "agent/jit/files.h"
#include "agent/jit/gdb.h"
#include "agent/jit/journal.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/stack.h"
#include "common/base/clock.h"

/* Hooks can take stacks far more often than a clock does. */
enum { BACK_OFF_NS = 80 * 1000 };

struct jit_state {
    int64_t back_off_until_ns;
};

static _Atomic bool has_generated_code;

/* A VM frees no page of code that one of its threads is running. */
static bool read_running_code(void *context, uintptr_t address, void *into, size_t size)
{
    (void)context;
    return memory_read(address, into, size);
}

static void observe_generated_code(struct thread *thread, const struct walk *walk, int64_t now_ns)
{
    if (!has_generated_code)
        has_generated_code = true;
    jit_files_watch_map(thread, now_ns);
    jit_observe_code(&jit_observer, &thread->writer, walk, now_ns);
    gdb_watch(now_ns, false);
    jit_files_search_mappings(thread, now_ns, false);
}

static void after_walk(struct capture *capture)
{
    if (LIKELY(!capture->walk.has_generated))
        return;
    struct thread *thread = capture->thread;
    struct jit_state *state = THREAD_STATE(thread, FEATURE_JIT, struct jit_state);
    int64_t now_ns = clock_now_ns();
    if (now_ns < state->back_off_until_ns)
        return;
    if (weave_replaces_generated(&capture->weave, &capture->walk))
        jit_observe_methods(&jit_observer, &thread->writer, &capture->walk, now_ns,
                            capture->subject == thread ? read_running_code : jit_observer.read);
    else
        observe_generated_code(thread, &capture->walk, now_ns);
    state->back_off_until_ns = clock_now_ns() + BACK_OFF_NS;
}

/* The child is to have the names that are there now, and no later ones. */
static void before_fork(void)
{
    struct thread *thread = thread_enter();
    if (thread) {
        jit_files_watch_map(thread, clock_now_ns());
        thread_leave(thread);
    }
}

static void scan_finally(void *thread)
{
    int64_t now_ns = clock_now_ns();
    jit_files_watch_map(thread, now_ns);
    jit_files_search_mappings(thread, now_ns, true);
    gdb_watch(now_ns, true);
}

static void at_exit(struct thread *thread)
{
    if (!has_generated_code)
        return;
    uint64_t mask = signals_block_all();
    thread_call_on_work_stack(thread, scan_finally, thread);
    signals_restore(mask);
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)settings;
    static bool has_fork_handler;
    if (!has_fork_handler && !is_forked)
        has_fork_handler = pthread_atfork(before_fork, NULL, NULL) == 0;
    has_generated_code = false;
    dump_tables_unlock();
    jit_files_start();
    gdb_start(is_forked);
    journal_start(is_forked);
    return true;
}

static void stop(struct thread *thread)
{
    at_exit(thread);
    journal_stop();
}

static void move_writers(struct spool_move *move)
{
    if (!move->keeps_bytes) {
        jit_observer_release(&jit_observer);
        jit_observer.stored_bytes = 0;
    }
    journal_move_writer(move);
    gdb_move_writer(move);
}

static const struct feature jit_feature = {
    .id = FEATURE_JIT,
    .load = jit_files_load,
    .start = start,
    .stop = stop,
    .at_exit = at_exit,
    .move = move_writers,
    .step_generated = dump_tables_step,
    .after_walk = after_walk,
};
REGISTRY_ADD(chiri_features, jit_feature);
