#include "agent/heap/heap.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "agent/heap/shortcuts.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/replacement.h"
#include "agent/runtime/stack.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum { RETRY_NS = 50000 };
/* After so many walks, the stack cache is worth its memory. Sampling is meant to use little. */
enum { EXACT_FIRST_WALKS = 256, SAMPLED_FIRST_WALKS = 8192 };

struct heap_state {
    struct account account;
    struct sampler sampler;
    /* A block is temporary if its thread frees it before allocating another. Those that are not
     * sampled show in sampling_bytes_left. */
    uintptr_t last_address;
    spool_ref last_tally;
    size_t last_bytes_left;
    spool_ref resized_tally; /* of the block that is out of the table while it is resized */
    volatile bool is_in_hook;
    uint64_t walks;
    struct shortcuts *shortcuts;
};

/* Blocks must be removed also by a thread that cannot enter the agent, as one that is ending. */
struct scope {
    struct thread *thread; /* NULL for such a thread */
    struct account *account;
    struct account own_account;
};

_Atomic(enum heap_mode) heap_mode;
static _Atomic size_t stateless_callers;
static uintptr_t page_bytes;
static _Atomic bool lacks_hooks;

static inline struct heap_state *state_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_HEAP, struct heap_state);
}

static inline void end_scope(struct scope *scope)
{
    if (LIKELY(scope->thread)) {
        state_of(scope->thread)->is_in_hook = false;
        thread_leave(scope->thread);
    } else {
        stateless_callers--;
        gate_leave(&session_spool_gate);
    }
}

/* A thread without a state gets one only to allocate: its last frees come too late to give it back.
 */
static inline bool begin_scope(struct scope *scope, bool makes_state)
{
    scope->thread = makes_state || current_thread ? thread_enter() : NULL;
    if (LIKELY(scope->thread)) {
        state_of(scope->thread)->is_in_hook = true;
        scope->account = &state_of(scope->thread)->account;
    } else {
        session_hold_spool();
        stateless_callers++;
        scope->own_account = (struct account){ 0 };
        scope->account = &scope->own_account;
    }
    if (LIKELY((scope->thread || session->epoch) && heap_is_on()))
        return true;
    end_scope(scope);
    return false;
}

static struct name *name_of(const char *text)
{
    return names_intern(text, strlen(text));
}

static spool_ref walk_to_tally(struct thread *thread, struct shortcut_query query)
{
    struct tally_key key = { .meter = METER_HEAP,
                             .thread = thread->writer.thread,
                             .stack = stack_capture_in_hook(thread, query.start),
                             .labels = query.labels };
    spool_ref ref = key.stack ? tree_tally_ref(session->spool, key, HEAP_VALUE_COUNT) : 0;
    if (!ref) {
        balance_totals->missed_blocks++;
        return 0;
    }
    struct heap_state *state = state_of(thread);
    if (++state->walks == (heap_mode == HEAP_EXACT ? EXACT_FIRST_WALKS : SAMPLED_FIRST_WALKS))
        state->shortcuts = shortcuts_create();
    if (state->shortcuts)
        shortcuts_offer(state->shortcuts, thread, query, ref);
    return ref;
}

/* `allocator` is NULL for malloc. Inlined, to leave one frame fewer to walk. */
static inline __attribute__((always_inline)) spool_ref
find_tally(struct thread *thread, const char *allocator, uintptr_t caller)
{
    struct unwind_frame start;
    unwind_frame_here(&start);
    struct shortcut_query query = { &start, caller, labels_of(thread, thread) };
    if (allocator)
        query.labels =
            labels_with(thread, query.labels, name_of(HEAP_LABEL_ALLOCATOR), name_of(allocator));
    const struct shortcuts *shortcuts = state_of(thread)->shortcuts;
    spool_ref known = shortcuts ? shortcuts_find(shortcuts, query) : 0;
    return known ? known : walk_to_tally(thread, query);
}

static inline struct spool_tally *tally_of(const struct block *block)
{
    return spool_at(session->spool, block->tally);
}

static inline struct weight weight_of(const struct block *block)
{
    if (block->halvings == SAMPLING_MOST_HALVINGS && heap_mode == HEAP_EXACT)
        return (struct weight){ (int64_t)block->size, HEAP_COUNT_ONE };
    return sampling_weigh(block->size, block->halvings);
}

static inline bool take_and_free(struct account *account, uintptr_t address, enum block_kind kind,
                                 struct block *block)
{
    if (!blocks_take(address, kind, block))
        return false;
    balance_free(account, tally_of(block), weight_of(block));
    return true;
}

/* A block that is there already was freed by a way that has no hook. */
static inline void follow(struct account *account, uintptr_t address, enum block_kind kind,
                          const struct block *block)
{
    enum blocks_result result;
    for (struct block stale;
         UNLIKELY((result = blocks_add(address, kind, block)) == BLOCKS_OCCUPIED);)
        take_and_free(account, address, kind, &stale);
    if (UNLIKELY(result == BLOCKS_NO_MEMORY))
        balance_totals->unfollowed_blocks++;
}

/* `pool` is NULL but for heap_add_pooled_block(). */
static inline __attribute__((always_inline)) void add_block(struct thread *thread,
                                                            uintptr_t address, size_t size,
                                                            enum block_kind kind, uintptr_t caller,
                                                            const char *pool)
{
    struct heap_state *state = state_of(thread);
    struct block block = { .size = size, .halvings = SAMPLING_MOST_HALVINGS };
    if (pool || atomic_load_explicit(&heap_mode, memory_order_relaxed) == HEAP_SAMPLED) {
        block.halvings = state->sampler.halvings;
        /* The thread may have joined the session, and drawn its first distance, only now. */
        if (sampling_skips(size))
            return;
        sampling_draw(&state->sampler);
    }
    state->last_address = 0;
    blocks_prefetch(address);
    if (session_is_measuring() && !thread->is_doing_own_work)
        block.tally = find_tally(thread, kind == BLOCK_COLLECTED ? "boehm" : pool, caller);
    if (!block.tally)
        return;
    follow(&state->account, address, kind, &block);
    balance_allocate(&state->account, tally_of(&block), weight_of(&block));
    state->last_address = address;
    state->last_tally = block.tally;
    state->last_bytes_left = sampling_bytes_left;
}

/* As when it runs code in a Ruby VM. Those blocks are not the program's, and so not missed. */
static bool is_agents_own_work(void)
{
    struct thread *thread = current_thread;
    return thread && thread->is_busy && !state_of(thread)->is_in_hook;
}

static inline void measure_mappings_if_due(struct scope *scope)
{
    if (UNLIKELY(atomic_load_explicit(&mappings_sparse_count, memory_order_relaxed)) &&
        scope->thread)
        mappings_measure_if_due(scope->account);
}

static inline __attribute__((always_inline)) void *
add_in_scope(void *address, size_t size, enum block_kind kind, uintptr_t caller, const char *pool)
{
    int saved_errno = errno;
    struct scope scope;
    if (address && begin_scope(&scope, true)) {
        if (LIKELY(scope.thread))
            replacement_poll(scope.thread, 0);
        measure_mappings_if_due(&scope);
        if (LIKELY(scope.thread))
            add_block(scope.thread, (uintptr_t)address, size, kind, caller, pool);
        else if (session_is_measuring() && !is_agents_own_work())
            balance_totals->missed_blocks++;
        end_scope(&scope);
    }
    errno = saved_errno;
    return address;
}

void *heap_add_block(void *address, size_t size, enum block_kind kind, uintptr_t caller)
{
    return add_in_scope(address, size, kind, caller, NULL);
}

void *heap_add_pooled_block(void *address, size_t size, const char *allocator)
{
    return add_in_scope(address, size, BLOCK_MALLOC, 0, allocator);
}

static inline void count_free(struct scope *scope, uintptr_t address, const struct block *block)
{
    struct weight weight = weight_of(block);
    measure_mappings_if_due(scope);
    balance_free(scope->account, tally_of(block), weight);
    struct heap_state *state = scope->thread ? state_of(scope->thread) : NULL;
    if (state && address == state->last_address && block->tally == state->last_tally &&
        sampling_bytes_left == state->last_bytes_left) {
        state->last_address = 0;
        tally_add_unshared(&tally_of(block)->values[HEAP_TEMPORARY_COUNT], weight.count);
    }
}

bool heap_remove_block(void *address, enum block_kind kind)
{
    struct scope scope;
    if (!address || !begin_scope(&scope, false))
        return false;
    struct block block;
    bool is_known = blocks_take((uintptr_t)address, kind, &block);
    if (is_known)
        count_free(&scope, (uintptr_t)address, &block);
    end_scope(&scope);
    return is_known;
}

struct heap_resize heap_begin_resize(void *address, enum block_kind kind)
{
    struct heap_resize resize = { .address = (uintptr_t)address, .kind = kind };
    struct scope scope;
    if (address && begin_scope(&scope, false)) {
        if (blocks_take(resize.address, kind, &resize.block))
            resize.epoch = session->epoch;
        resize.spool_number = session->spool->number;
        if (scope.thread)
            state_of(scope.thread)->resized_tally = resize.block.tally;
        end_scope(&scope);
    }
    return resize;
}

void heap_end_resize(const struct heap_resize *resize, bool is_freed)
{
    struct scope scope;
    if (!resize->epoch || !begin_scope(&scope, false))
        return;
    struct block block = resize->block;
    struct heap_state *state = scope.thread ? state_of(scope.thread) : NULL;
    if (UNLIKELY(resize->spool_number != session->spool->number))
        block.tally = state ? state->resized_tally : 0;
    if (state)
        state->resized_tally = 0;
    bool is_same_session = resize->epoch == session->epoch;
    if (is_same_session && !block.tally)
        balance_totals->unfollowed_blocks++;
    else if (is_same_session && is_freed)
        count_free(&scope, resize->address, &block);
    else if (is_same_session)
        follow(scope.account, resize->address, resize->kind, &block);
    end_scope(&scope);
}

struct sweep {
    struct scope scope;
    bool (*is_alive)(void *address);
};

static void sweep_block(uintptr_t address, void *context)
{
    struct sweep *sweep = context;
    struct block block;
    if (!sweep->is_alive((void *)address))
        take_and_free(sweep->scope.account, address, BLOCK_COLLECTED, &block);
}

void heap_sweep(bool (*is_alive)(void *address))
{
    struct sweep sweep = { .is_alive = is_alive };
    if (!begin_scope(&sweep.scope, false))
        return;
    blocks_visit(BLOCK_COLLECTED, sweep_block, &sweep);
    end_scope(&sweep.scope);
}

static struct spool_tally *find_mapping_tally(struct thread *thread)
{
    spool_ref tally = session_is_measuring() ? find_tally(thread, "mmap", 0) : 0;
    return tally ? spool_at(session->spool, tally) : NULL;
}

/* A caller that cannot enter may be a handler that has interrupted the holder of the mappings'
 * lock. */
static bool begin_scope_as_thread(struct scope *scope)
{
    if (!begin_scope(scope, true))
        return false;
    if (!scope->thread)
        end_scope(scope);
    return scope->thread != NULL;
}

/* The same for a thread that may be ending, and only gives memory back. */
static bool begin_scope_to_remove(struct scope *scope)
{
    return !(current_thread && current_thread->is_busy) && begin_scope(scope, false);
}

static struct address_range pages_at(void *address, size_t size)
{
    return (struct address_range){ (uintptr_t)address,
                                   align_up((uintptr_t)address + size, page_bytes) };
}

void heap_add_mapping(void *address, size_t size, enum mapping_use use)
{
    int saved_errno = errno;
    struct scope scope;
    if (!(use == MAPPING_NONE ? begin_scope_to_remove(&scope) : begin_scope_as_thread(&scope)))
        return;
    bool counts = use == MAPPING_USED || use == MAPPING_SPARSE;
    mappings_add(scope.account, pages_at(address, size), use,
                 counts ? find_mapping_tally(scope.thread) : NULL);
    end_scope(&scope);
    errno = saved_errno;
}

void heap_protect(void *address, size_t size, bool is_writable)
{
    int saved_errno = errno;
    struct scope scope;
    if (!size || !begin_scope_as_thread(&scope))
        return;
    struct address_range range = pages_at(address, size);
    struct spool_tally *tally =
        is_writable && mappings_would_count(range) ? find_mapping_tally(scope.thread) : NULL;
    if (tally || !is_writable)
        mappings_protect(scope.account, range, tally);
    end_scope(&scope);
    errno = saved_errno;
}

void heap_exclude_stack(void *address, size_t size)
{
    struct scope scope;
    if (!size || !heap_is_on() || !begin_scope_to_remove(&scope))
        return;
    struct address_range range = pages_at(address, size);
    range.start = align_down(range.start, page_bytes);
    if (range.start < range.end)
        mappings_exclude_stack(scope.account, range);
    end_scope(&scope);
}

static void measure_mappings(struct address_range range)
{
    struct scope scope;
    if (!mappings_sparse_count || !begin_scope_to_remove(&scope))
        return;
    mappings_measure(scope.account, range);
    end_scope(&scope);
}

uint64_t heap_before_unmap(void *address, size_t size)
{
    measure_mappings(pages_at(address, size));
    return mappings_sequence();
}

enum mapping_use heap_remove_mappings(void *address, size_t size, uint64_t sequence)
{
    struct scope scope;
    if (!begin_scope_to_remove(&scope))
        return MAPPING_NONE;
    enum mapping_use use = mappings_remove(scope.account, pages_at(address, size), sequence);
    end_scope(&scope);
    return use;
}

void heap_note_missing_hooks(void)
{
    lacks_hooks = true;
    struct scope scope;
    if (!heap_is_on() || !begin_scope(&scope, false))
        return;
    balance_totals->lacks_hooks = true;
    end_scope(&scope);
}

/* A program that is not position-independent answers for a function whose address it takes. */
bool heap_sees_malloc(void)
{
    return modules_is_in_agent((uintptr_t)dlsym(RTLD_DEFAULT, "malloc")) ||
           modules_is_in_agent((uintptr_t)dlsym(RTLD_DEFAULT, "posix_memalign"));
}

static void forget_blocks(void)
{
    heap_mode = HEAP_OFF;
    blocks_close();
    mappings_clear();
}

/* The child of a fork starts with no blocks: those that it inherits are its parent's. */
static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (is_forked)
        stateless_callers = 0;
    forget_blocks();
    if (!(settings->meters & METER_BIT(METER_HEAP)))
        return false;
    if (!balance_open(session->spool) || !blocks_open(settings->is_exact)) {
        session->recording->lost_image_errno = ENOMEM;
        session->recording->lost_images++;
        return false;
    }
    balance_totals->lacks_hooks = lacks_hooks;
    page_bytes = getauxval(AT_PAGESZ);
    sampling_start(settings);
    shortcuts_prepare();
    heap_mode = settings->is_exact ? HEAP_EXACT : HEAP_SAMPLED;
    return true;
}

static void before_stop(void)
{
    measure_mappings((struct address_range){ 0, UINTPTR_MAX });
}

static void at_exit(struct thread *thread)
{
    mappings_measure(&state_of(thread)->account, (struct address_range){ 0, UINTPTR_MAX });
}

static void stop(struct thread *thread)
{
    (void)thread;
    heap_mode = HEAP_OFF;
    struct timespec delay = clock_timespec(RETRY_NS);
    while (stateless_callers)
        SYSTEM_CALL(SYS_nanosleep, &delay, NULL);
    forget_blocks();
}

static void thread_start(struct thread *thread)
{
    struct heap_state *state = state_of(thread);
    balance_open_account(&state->account, &thread->writer);
    state->sampler.random = hash_combine(clock_now_ns(), thread->tid);
    sampling_draw(&state->sampler);
    /* The executable is looked at for an allocator of its own, even if no stack leads there. */
    if (thread->writer.thread == 1)
        modules_find(thread, getauxval(AT_ENTRY));
}

static void thread_end(struct thread *thread)
{
    struct heap_state *state = state_of(thread);
    if (state->account.pending_bytes)
        balance_flush(&state->account);
    shortcuts_free(state->shortcuts);
    state->shortcuts = NULL;
}

static spool_ref move_block_tally(spool_ref tally, void *move)
{
    return balance_move_tally(move, spool_at(((struct spool_move *)move)->from, tally));
}

static struct spool_tally *move_mapping_tally(struct spool_tally *tally, void *move)
{
    return spool_at(((struct spool_move *)move)->to, balance_move_tally(move, tally));
}

static void move_thread(struct thread *thread, struct spool_move *move)
{
    struct heap_state *state = state_of(thread);
    if (state->last_address)
        state->last_tally = move_block_tally(state->last_tally, move);
    if (state->resized_tally)
        state->resized_tally = move_block_tally(state->resized_tally, move);
    shortcuts_free(state->shortcuts);
    state->shortcuts = NULL;
    state->walks = 0;
}

static void move_blocks(struct spool_move *move)
{
    balance_move(move);
    blocks_retally(move_block_tally, move);
    mappings_retally(move_mapping_tally, move);
}

static const struct feature heap_feature = {
    .id = FEATURE_HEAP,
    .start = start,
    .before_stop = before_stop,
    .stop = stop,
    .at_exit = at_exit,
    .prepare_move = balance_prepare_move,
    .move_thread = move_thread,
    .move = move_blocks,
    .thread_start = thread_start,
    .thread_end = thread_end,
};
REGISTRY_ADD(chiri_features, heap_feature);
