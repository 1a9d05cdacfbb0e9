/* The calls by which a program says what it is doing: labels, markers and pauses. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/api/failure.h"
#include "agent/api/thread_profile.h"
#include "agent/guest/signal_mask.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/signals.h"
#include "chiri/chiri.h"
#include "common/base/clock.h"
#include "common/spool/api.h"

_Static_assert(sizeof(struct chiri_slot) == sizeof(((struct thread *)0)->labels[0]),
               "a slot is one of the thread's labels");

static const char no_memory[] = "chiri got no memory for the name; raise ulimit -v";

static struct name *other_values;

static struct name *lump_value(void)
{
    struct thread *thread = thread_enter();
    if (thread) {
        spool_count(thread->writer.spool, COUNTER_LUMPED_LABELS, 1);
        thread_leave(thread);
    }
    if (!other_values)
        failure_set(ENOMEM, no_memory);
    return other_values;
}

const struct chiri_value *chiri_intern_bytes(const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    /* While there is memory for it. */
    if (UNLIKELY(!other_values))
        other_values = names_intern(LABEL_OTHER_VALUES, strlen(LABEL_OTHER_VALUES));
    struct name *name = names_intern_in(NAMES_OF_LABELS, bytes, size);
    return (const struct chiri_value *)(name ? name : lump_value());
}

const struct chiri_value *chiri_intern(const char *text)
{
    return chiri_intern_bytes(text, text ? strnlen(text, NAME_MAX_BYTES) : 0);
}

static int find_slot(const char *key, struct chiri_slot **slot)
{
    if (!key || !*key)
        return failure_set(EINVAL, "a label's key is empty; give it a name");
    bool has_free_slot = labels_have_free_slot();
    struct name *name = names_intern_in(has_free_slot ? NAMES_OF_CODE : NAMES_EXISTING, key,
                                        strnlen(key, NAME_MAX_BYTES));
    struct thread *thread = thread_self();
    if (!thread || (!name && has_free_slot))
        return failure_set(ENOMEM, thread ? no_memory : "this thread has ended, or got no memory");
    int index = labels_slot(name);
    if (index < 0)
        return failure_set(ENOSPC, "all 16 keys for labels are taken; use one of those");
    *slot = (struct chiri_slot *)&thread->labels[index];
    return 0;
}

struct chiri_slot *chiri_slot_for(const char *key)
{
    static struct chiri_slot unread;
    struct chiri_slot *slot = &unread;
    find_slot(key, &slot);
    return slot;
}

int chiri_label(const char *key, const char *value)
{
    struct chiri_slot *slot = NULL;
    int failure = find_slot(key, &slot);
    if (!slot)
        return failure;
    chiri_set(slot, chiri_intern(value));
    return value && !chiri_get(slot) ? ENOMEM : 0;
}

int chiri_mark(const char *name)
{
    if (!name)
        return failure_set(EINVAL, "a marker's name is NULL; give it one");
    struct thread *thread = thread_enter();
    if (!thread)
        return 0;
    struct marker_record record = { clock_now_ns(), labels_of(thread, thread) };
    bool is_written = writer_add(&thread->writer, RECORD_MARKER, &record, sizeof record, name,
                                 strnlen(name, NAME_MAX_BYTES));
    thread_leave(thread);
    return is_written ? 0 : failure_set(ENOSPC, "the recording has no room for more markers");
}

static int set_paused(bool is_paused)
{
    if (thread_profile_is_started()) {
        thread_profile_set_paused(is_paused);
        return 0;
    }
    if (region_ending() == REGION_SHARED && region_is_started())
        return failure_set(ESRCH, "this thread has no profile; only others have theirs");
    struct thread *thread = thread_enter();
    /* A handler that has interrupted the agent is inside the session as much as that is. */
    if (!thread && !(current_thread && current_thread->is_busy && session->epoch))
        return failure_set(ESRCH, "no profile is being recorded; call chiri_start first");
    recording_set_paused(session->recording, is_paused);
    if (thread)
        thread_leave(thread);
    return 0;
}

int chiri_pause(void)
{
    return set_paused(true);
}

int chiri_resume(void)
{
    return set_paused(false);
}

/* Stacks whose bounds are not known are read page by page, with a system call for each. */
static void find_own_stack(struct thread *thread)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        thread->stack_low = (uintptr_t)low;
        atomic_signal_fence(memory_order_seq_cst);
        thread->stack_high = (uintptr_t)low + size;
    }
    pthread_attr_destroy(&attributes);
}

int chiri_register_thread(void)
{
    int saved_errno = errno;
    struct thread *thread = thread_self();
    if (thread && !thread->stack_high) {
        find_own_stack(thread);
        if (signals_number())
            signal_mask_adopt(signal_mask_of_program());
    }
    thread_visit();
    errno = saved_errno;
    return thread ? 0 : failure_set(ENOMEM, "this thread has ended, or got no memory");
}

/* Labels are kept in the threads' states, which then have to exist before any session. */
__attribute__((constructor)) static void prepare_for_labels(void)
{
    threads_prepare();
}
