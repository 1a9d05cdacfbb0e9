#include "tool/analysis/moment.h"

#include <string.h>

#include "tool/util/word_map.h"

struct last_sample {
    struct thread_moment moment;
    uint64_t key; /* the process's id and the thread's */
    thread_id holder;
    bool is_settled;
};

static uint64_t key_of(const struct profile *profile, thread_id id)
{
    const struct thread *thread = &profile->threads.items[id];
    return word_pair(profile->processes.items[thread->process].pid, thread->tid);
}

/* Events come from the last. Time spent ready to run is known only roughly, and its stack is that
 * of another event, so it counts only for a thread that has no other. */
static void take_event(const struct profile *profile, struct last_sample *last,
                       const struct event *event)
{
    const struct sample *sample = &profile->samples.items[event->sample];
    const char *state =
        profile_string(profile, profile_label(profile, sample->labels, LABEL_STATE));
    bool is_wait = strcmp(state, STATE_RUNNING) != 0;
    stack_id stack = is_wait ? profile->stacks.items[sample->stack].parent : sample->stack;
    struct thread_moment *moment = &last->moment;
    if (!moment->state || (strcmp(moment->state, STATE_READY) == 0 && state != moment->state)) {
        *moment = (struct thread_moment){ sample->thread, state, stack,
                                          .until_ns = GREATER(moment->until_ns, event->time_ns) };
        last->holder = sample->holder_thread;
    } else if (strcmp(state, STATE_READY) == 0) {
        return;
    }
    last->is_settled |=
        state != moment->state || stack != moment->stack || sample->holder_thread != last->holder;
    if (!last->is_settled)
        moment->since_ns = event->time_ns - event->value;
}

static int by_key(const void *first, const void *second)
{
    return COMPARE(((const struct last_sample *)first)->key,
                   ((const struct last_sample *)second)->key);
}

/* The threads are not seen at one instant, so a cycle counts only if all its waits went on at once.
 */
static bool is_in_deadlock(const struct thread_moment *first, size_t thread_count)
{
    int64_t since_ns = INT64_MIN;
    int64_t until_ns = INT64_MAX;
    const struct thread_moment *thread = first;
    do {
        if (!thread->holder || strcmp(thread->state, STATE_LOCK) != 0 || thread_count-- == 0)
            return false;
        since_ns = GREATER(since_ns, thread->since_ns);
        until_ns = LESSER(until_ns, thread->until_ns);
        thread = thread->holder;
    } while (thread != first);
    return until_ns - since_ns > NS_PER_MS;
}

static void find_deadlocks(struct moment *moment)
{
    struct thread_moment *threads = moment->threads.items;
    VECTOR_EACH(&moment->threads, first) {
        if (first->deadlock || !is_in_deadlock(first, moment->threads.count))
            continue;
        moment->deadlock_count++;
        for (struct thread_moment *each = first; !each->deadlock;
             each = &threads[each->holder - threads])
            each->deadlock = moment->deadlock_count;
    }
}

struct moment moment_at_end(const struct profile *profile, int64_t earliest_ns)
{
    VECTOR(struct last_sample) lasts = { 0 };
    VECTOR_RESERVE(&lasts, 1);
    struct word_map places = { 0 };
    for (size_t i = profile->events.count; i-- > 0;) {
        const struct event *event = &profile->events.items[i];
        uint64_t key = key_of(profile, profile->samples.items[event->sample].thread);
        uint64_t *place = word_map_at(&places, key);
        if (!*place && event->time_ns >= earliest_ns)
            *place = VECTOR_PUSH(&lasts, (struct last_sample){ .key = key }) + 1;
        if (*place)
            take_event(profile, &lasts.items[*place - 1], event);
    }
    VECTOR_SORT(&lasts, by_key);
    struct moment moment = { 0 };
    VECTOR_RESERVE(&moment.threads, 1);
    VECTOR_EACH(&lasts, last)
        *word_map_at(&places, last->key) = VECTOR_PUSH(&moment.threads, last->moment) + 1;
    for (size_t i = 0; i < lasts.count; i++) {
        thread_id holder = lasts.items[i].holder;
        uint64_t place = holder ? *word_map_at(&places, key_of(profile, holder)) : 0;
        if (place) {
            moment.threads.items[i].holder = &moment.threads.items[place - 1];
            moment.threads.items[place - 1].is_waited_for = true;
        }
    }
    find_deadlocks(&moment);
    VECTOR_FREE(&lasts);
    word_map_free(&places);
    return moment;
}

void moment_free(struct moment *moment)
{
    VECTOR_FREE(&moment->threads);
}
