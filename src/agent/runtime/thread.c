#include "agent/runtime/thread.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/runtime/memos.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/switch_stack.h"
#include "common/base/system_call.h"

/* A thread's mapping, upwards: a guard, the signal stack, the work stack, struct thread and its
 * memos. The signal stack is roomy, because the program's own SA_ONSTACK handlers may land on it
 * too. */
enum { GUARD_BYTES = 64 * 1024, SIGNAL_STACK_BYTES = 256 * 1024 };
enum { BYTES_BELOW_STATE = GUARD_BYTES + SIGNAL_STACK_BYTES + THREAD_WORK_STACK_BYTES };

/* Nothing else is mapped this close below the main stack, whatever its limit. */
enum { MAIN_STACK_ROOM_BYTES = 128 << 20 };

enum { KEYS_WITHOUT_ALLOCATION = 32 };

extern void *__libc_stack_end;

THREAD_LOCAL struct thread *current_thread;
static THREAD_LOCAL unsigned char destructor_rounds;

static _Atomic(struct thread *) all_threads;
/* Spares a growing crowd of threads the search for a state to reuse. */
static atomic_int unclaimed_count;
static pthread_key_t exit_key;
static bool has_exit_key;

struct thread *threads_first(void)
{
    return all_threads;
}

const void *threads_list(void)
{
    return &all_threads;
}

struct thread_memos *thread_memos(struct thread *thread)
{
    _Static_assert(sizeof *thread % _Alignof(struct thread_memos) == 0, "they follow it");
    return (struct thread_memos *)(thread + 1);
}

stack_t thread_signal_stack(const struct thread *thread)
{
    return (stack_t){ .ss_sp = (char *)thread - BYTES_BELOW_STATE + GUARD_BYTES,
                      .ss_size = SIGNAL_STACK_BYTES };
}

stack_t thread_program_signal_stack(const struct thread *thread)
{
    return thread->program_signal_stack.ss_size ? thread->program_signal_stack
                                                : (stack_t){ .ss_flags = SS_DISABLE };
}

bool thread_owns_signal_stack(const struct thread *thread, const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_sp == thread_signal_stack(thread).ss_sp;
}

static stack_t present_signal_stack(void)
{
    stack_t present = { .ss_flags = SS_DISABLE };
    SYSTEM_CALL(SYS_sigaltstack, NULL, &present);
    return present;
}

/* The thread's own stack may be nearly full when a signal comes. */
static void provide_signal_stack(const struct thread *thread)
{
    stack_t ours = thread_signal_stack(thread);
    if (present_signal_stack().ss_flags & SS_DISABLE)
        SYSTEM_CALL(SYS_sigaltstack, &ours, NULL);
}

static void withdraw_signal_stack(const struct thread *thread)
{
    stack_t present = present_signal_stack();
    stack_t theirs = thread_program_signal_stack(thread);
    if (thread_owns_signal_stack(thread, &present))
        SYSTEM_CALL(SYS_sigaltstack, &theirs, NULL);
}

void thread_call_on_work_stack(struct thread *thread, void (*function)(void *), void *argument)
{
    switch_stack(argument, function, thread);
}

void thread_call_with_room(struct thread *thread, size_t room_bytes, void (*function)(void *),
                           void *argument)
{
    if (thread_stack_holds(thread, (uintptr_t)__builtin_frame_address(0), room_bytes)) {
        function(argument);
        return;
    }
    uint64_t mask = signals_block_all();
    thread_call_on_work_stack(thread, function, argument);
    signals_restore(mask);
}

/* Under a limit on memory, most of it is left to the program, whose stacks may be far smaller. */
static struct thread *create(void)
{
    enum { SHARE_OF_LIMIT = 4 };
    static _Atomic size_t mapped_bytes;
    size_t size = BYTES_BELOW_STATE + sizeof(struct thread) + sizeof(struct thread_memos);
    uint64_t needed = (mapped_bytes + size) * SHARE_OF_LIMIT;
    if (mapped_bytes &&
        (needed > system_soft_limit(RLIMIT_AS) || needed > system_soft_limit(RLIMIT_DATA)))
        return NULL;
    char *mapping = system_map_zeroes(size);
    if (!mapping)
        return NULL;
    mapped_bytes += size;
    SYSTEM_CALL(SYS_mprotect, mapping, GUARD_BYTES, PROT_NONE);
    struct thread *thread = (struct thread *)(mapping + BYTES_BELOW_STATE);
    thread->is_claimed = true;
    thread->epoch = THREAD_NO_EPOCH;
    thread->next = all_threads;
    while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread))
        continue;
    return thread;
}

struct thread *thread_claim(void)
{
    if (!has_exit_key || !sandbox_allows(SANDBOX_AGENT))
        return NULL;
    for (struct thread *thread = all_threads; thread && unclaimed_count > 0;
         thread = thread->next) {
        if (!thread->is_claimed && !atomic_exchange(&thread->is_claimed, true)) {
            unclaimed_count--;
            return thread;
        }
    }
    return create();
}

void thread_release(struct thread *thread)
{
    thread->epoch = THREAD_NO_EPOCH;
    thread->is_busy = thread->has_deferred_signal = thread->is_doing_own_work = false;
    thread->stack_low = thread->stack_high = 0;
    thread->program_signal_stack.ss_size = 0;
    for (size_t slot = 0; slot < THREAD_LABEL_SLOTS; slot++)
        thread->labels[slot] = NULL;
    thread->profile = NULL;
    unclaimed_count++;
    thread->is_claimed = false;
}

static void find_main_stack(struct thread *thread)
{
    struct rlimit limit = { 0 };
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    thread->stack_high = (uintptr_t)__libc_stack_end;
    thread->stack_low = thread->stack_high - LESSER(limit.rlim_cur, MAIN_STACK_ROOM_BYTES);
}

void thread_attach(struct thread *thread)
{
    thread->tid = SYSTEM_CALL(SYS_gettid);
    thread->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    if (!thread->stack_high && thread->tid == SYSTEM_CALL(SYS_getpid))
        find_main_stack(thread);
    current_thread = thread;
    provide_signal_stack(thread);
}

static struct thread *make_own_state(void)
{
    if (current_thread || destructor_rounds)
        return current_thread;
    /* Also keeps a handler that interrupts this from doing the same. */
    destructor_rounds = 1;
    struct thread *thread = thread_claim();
    if (thread)
        thread_attach(thread);
    destructor_rounds = 0;
    return thread;
}

void thread_await_end(struct thread *thread)
{
    pthread_setspecific(exit_key, thread);
}

struct thread *thread_self(void)
{
    if (!current_thread && make_own_state())
        thread_await_end(current_thread);
    return current_thread;
}

struct thread *thread_self_in_handler(void)
{
    /* Rather a state that is never used again than a call of malloc. */
    return exit_key < KEYS_WITHOUT_ALLOCATION ? thread_self() : make_own_state();
}

void thread_describe(struct thread *thread)
{
    char name[sizeof thread->name] = "";
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, name);
    if (thread->writer.chunk && memcmp(name, thread->name, sizeof name) == 0)
        return;
    memcpy(thread->name, name, sizeof name);
    writer_describe_thread(&thread->writer, thread->tid, name);
}

static void join(struct thread *thread, uint32_t epoch)
{
    writer_open(&thread->writer, session->spool, &session->settings);
    thread->memo.count = 0;
    thread->last_stack = 0;
    thread->signals_seen = 0;
    memset(thread->feature_states, 0, sizeof thread->feature_states);
    atomic_thread_fence(memory_order_release);
    thread->epoch = epoch;
    thread_describe(thread);
    FEATURES_CALL(thread_start, thread);
}

struct thread *thread_enter_slowly(void)
{
    struct thread *thread = thread_self();
    if (!thread || thread->is_busy)
        return NULL;
    uint32_t epoch;
    for (;; gate_nap()) {
        thread->is_busy = true;
        atomic_thread_fence(memory_order_seq_cst);
        epoch = session->epoch;
        if (epoch && epoch == session->open_epoch)
            break;
        thread->is_busy = false;
        if (!epoch)
            return NULL;
    }
    if (thread->epoch != epoch)
        join(thread, epoch);
    return thread;
}

/* A handler that has only interrupted the hook is on another stack, or beneath a signal's frame. */
bool thread_was_left_by_jump(const struct thread *thread, uintptr_t position)
{
    enum { SMALLEST_SIGNAL_FRAME_BYTES = 768 };
    const stack_t *alternate = &thread->program_signal_stack;
    return thread_stack_holds(thread, thread->is_busy, 0) &&
           thread_stack_holds(thread, position, 0) &&
           position + SMALLEST_SIGNAL_FRAME_BYTES > thread->is_busy &&
           position - (uintptr_t)alternate->ss_sp >= alternate->ss_size;
}

void thread_visit(void)
{
    struct thread *thread = thread_enter();
    if (thread)
        thread_leave(thread);
}

void thread_pass_on_deferred_signal(struct thread *thread)
{
    thread->has_deferred_signal = false;
    FEATURES_CALL(on_signal, thread, SIGNAL_FROM_PERF, NULL);
}

void thread_move(struct thread *thread, struct spool_move *move)
{
    spool_move_writer(move, &thread->writer);
    thread->last_stack = spool_move_node(move, thread->last_stack);
    thread->memo.count = 0;
}

void thread_part(struct thread *thread)
{
    FEATURES_CALL(thread_end, thread);
    thread->epoch = THREAD_NO_EPOCH;
}

static void end_own_thread(struct thread *thread)
{
    session_lock();
    thread->is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (thread->epoch == session->epoch) {
        thread_describe(thread);
        thread_part(thread);
    }
    current_thread = NULL;
    withdraw_signal_stack(thread);
    thread_release(thread);
    session_unlock();
}

/* Runs however the thread ends. Asking for further rounds puts it after the program's own
 * destructors, but before those of sanitizers, which take the last. */
static void on_thread_exit(void *state)
{
    struct thread *thread = state;
    /* To take back its signal stack would need a system call. */
    if (!sandbox_allows(SANDBOX_AGENT))
        return;
    if (++destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, thread);
        return;
    }
    end_own_thread(thread);
}

void thread_end_now(struct thread *thread)
{
    destructor_rounds = PTHREAD_DESTRUCTOR_ITERATIONS;
    end_own_thread(thread);
}

bool threads_prepare(void)
{
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, on_thread_exit) == 0;
    return has_exit_key;
}

void threads_reset_in_child(void)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        if (thread != current_thread && thread->is_claimed)
            thread_release(thread);
    }
    if (current_thread) {
        current_thread->tid = SYSTEM_CALL(SYS_gettid);
        current_thread->has_deferred_signal = false;
    }
}
