#include "tool/decode/modes/wall_joins.h"

#include <math.h>

#include "common/base/hash.h"
#include "tool/model/builder.h"

enum {
    /* A holder's own word on where it held the mutex counts for this long. */
    HOLDING_REACH_NS = NS_PER_SECOND,
    /* Without it, a sample may have missed a wait this short, and the lock with it. */
    SHORT_WAIT_PERIODS = 3,
    NEIGHBOURS = 8,
    /* The holder's nearest sample is seldom of the same hold as a wait that is shorter. */
    BRIEF_WAIT_PERIODS = 2,
    DRAWN_NEIGHBOURS = 32,
};

/* A part of a sample, by what it was joined to. */
struct part {
    struct sample sample;
    double weight;
    uint32_t index;
};

struct joining {
    struct wall_joins *joins;
    struct profile *profile;
    int64_t period_ns;
};

uint32_t wall_joins_request(struct wall_joins *joins, struct wait_frame wait)
{
    uint64_t *number = word_map_at(&joins->number_of_request, wait_frame_word(wait));
    if (!*number)
        *number = VECTOR_PUSH(&joins->requests, wait) + 1;
    return (uint32_t)*number;
}

void wall_joins_add_holding(struct wall_joins *joins, const struct profile *profile,
                            thread_id thread, stack_id stack, int64_t time_ns)
{
    VECTOR_PUSH(&joins->stretches,
                (struct stretch){ profile->threads.items[thread].tid, HOLDER_IN_MUTEX, time_ns,
                                  time_ns, stack, thread });
}

static int compare_stretches(const void *first, const void *second)
{
    const struct stretch *left = first;
    const struct stretch *right = second;
    if (left->tid != right->tid || left->kind != right->kind)
        return COMPARE(word_pair(left->tid, left->kind), word_pair(right->tid, right->kind));
    return COMPARE(left->end_ns, right->end_ns);
}

/* Time spent waiting for a processor is left out where it has yet to get its own stack. */
static void list_stretches(const struct joining *joining)
{
    const struct profile *profile = joining->profile;
    VECTOR_EACH(&profile->events, event) {
        struct sample sample = profile->samples.items[event->sample];
        const char *state =
            profile_string(profile, profile_label(profile, sample.labels, LABEL_STATE));
        uint32_t tid = profile->threads.items[sample.thread].tid;
        uint32_t kind = strcmp(state, STATE_RUNNING) == 0 ? HOLDER_RUNNING : HOLDER_BLOCKED;
        /* A sample stands for the time before it, but shows the moment at which it was taken. */
        int64_t start_ns = event->time_ns - (kind == HOLDER_RUNNING ? 0 : event->value);
        if (strcmp(state, STATE_READY) != 0 || !sample.holder)
            VECTOR_PUSH(&joining->joins->stretches,
                        (struct stretch){ tid, kind, start_ns, event->time_ns, sample.stack,
                                          sample.thread });
    }
    VECTOR_SORT(&joining->joins->stretches, compare_stretches);
}

static bool are_alike(const struct stretch *first, const struct stretch *second)
{
    return first->tid == second->tid && first->kind == second->kind;
}

/* A spool's times may be any numbers. */
static double distance_ns(const struct stretch *stretch, int64_t time_ns)
{
    double time = (double)time_ns;
    return fmax(fmax((double)stretch->start_ns - time, time - (double)stretch->end_ns), 0);
}

static const struct stretch *find_nearest(const struct wall_joins *joins, uint32_t tid,
                                          enum holder_state kind, int64_t time_ns)
{
    const struct stretch wanted = { tid, kind, .end_ns = time_ns };
    const struct stretch *items = joins->stretches.items;
    size_t low = 0;
    for (size_t high = joins->stretches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_stretches(&items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct stretch *before =
        low > 0 && are_alike(&items[low - 1], &wanted) ? &items[low - 1] : NULL;
    const struct stretch *after =
        low < joins->stretches.count && are_alike(&items[low], &wanted) ? &items[low] : NULL;
    return !after || (before && distance_ns(before, time_ns) < distance_ns(after, time_ns)) ? before
                                                                                            : after;
}

static stack_id parent_of(const struct profile *profile, stack_id stack)
{
    return profile->stacks.items[stack].parent;
}

/* What the two stacks share, down to the last function that both are in. */
static stack_id common_part(const struct profile *profile, stack_id first, stack_id second)
{
    const struct stack *stacks = profile->stacks.items;
    while (stacks[first].depth > stacks[second].depth)
        first = stacks[first].parent;
    while (stacks[second].depth > stacks[first].depth)
        second = stacks[second].parent;
    for (; first != second; first = stacks[first].parent, second = stacks[second].parent) {
        if (stacks[first].parent == stacks[second].parent &&
            profile_leaf(profile, first)->function == profile_leaf(profile, second)->function)
            break;
    }
    return first;
}

/* Only what the holder's samples around that time all have in common is sure. */
static stack_id stack_of_neighbours(const struct joining *joining, const struct stretch *nearest)
{
    const struct stretch *items = joining->joins->stretches.items;
    size_t middle = (size_t)(nearest - items);
    size_t end = LESSER(middle + NEIGHBOURS + 1, joining->joins->stretches.count);
    stack_id stack = nearest->stack;
    for (size_t i = middle - LESSER(middle, NEIGHBOURS); i < end; i++) {
        stack_id common = are_alike(&items[i], nearest)
                              ? common_part(joining->profile, stack, items[i].stack)
                              : 0;
        stack = common ? common : stack;
    }
    return stack;
}

static bool is_brief(const struct joining *joining, int64_t length_ns)
{
    return length_ns / BRIEF_WAIT_PERIODS < joining->period_ns;
}

/* Brief holds have their shares in the number of samples. The nearest would favour those that lie
 * beside a gap, and a program with a steady rhythm has its gaps always at the same place. */
static const struct stretch *draw_neighbour(const struct wall_joins *joins,
                                            const struct stretch *nearest, int64_t time_ns)
{
    size_t index = (size_t)(nearest - joins->stretches.items) +
                   hash_word((uint64_t)time_ns) % (2 * DRAWN_NEIGHBOURS + 1) - DRAWN_NEIGHBOURS;
    const struct stretch *drawn =
        index < joins->stretches.count ? &joins->stretches.items[index] : nearest;
    return are_alike(drawn, nearest) && !drawn->is_in_long_wait &&
                   distance_ns(drawn, time_ns) < HOLDING_REACH_NS
               ? drawn
               : nearest;
}

static struct sample join_holder(const struct joining *joining, struct sample sample,
                                 struct wait_frame wait, int64_t time_ns, int64_t length_ns)
{
    const struct wall_joins *joins = joining->joins;
    const struct stretch *found = find_nearest(joins, wait.holder, wait.holder_state, time_ns);
    bool is_unsure = false;
    if (wait.holder_state == HOLDER_IN_MUTEX &&
        (!found || distance_ns(found, time_ns) > HOLDING_REACH_NS)) {
        found = find_nearest(joins, wait.holder, HOLDER_RUNNING, time_ns);
        is_unsure = length_ns / SHORT_WAIT_PERIODS < joining->period_ns;
    }
    /* A holder that has been woken counts as running, but is still where it slept until it gets a
     * processor. */
    const struct stretch *blocked = find_nearest(joins, wait.holder, HOLDER_BLOCKED, time_ns);
    double reach_ns = SHORT_WAIT_PERIODS * (double)joining->period_ns;
    if (blocked && distance_ns(blocked, time_ns) < reach_ns &&
        (!found || distance_ns(found, time_ns) > reach_ns)) {
        found = blocked;
        is_unsure = false;
    }
    if (found && found->kind == HOLDER_IN_MUTEX && !found->is_in_long_wait &&
        is_brief(joining, length_ns))
        found = draw_neighbour(joins, found, time_ns);
    /* A thread that has run too little for a sample is still known by its waits. */
    const struct stretch *any = found;
    for (enum holder_state kind = HOLDER_RUNNING; !any && kind <= HOLDER_BLOCKED; kind++)
        any = find_nearest(joins, wait.holder, kind, time_ns);
    sample.holder_thread = any ? any->thread : 0;
    sample.holder = !found ? 0 : is_unsure ? stack_of_neighbours(joining, found) : found->stack;
    /* As when the holder's wait has no stack. */
    if (!parent_of(joining->profile, sample.holder))
        sample.holder = 0;
    return sample;
}

static struct sample join_readiness(const struct joining *joining, struct sample sample,
                                    int64_t time_ns)
{
    struct profile *profile = joining->profile;
    uint32_t tid = profile->threads.items[sample.thread].tid;
    const struct stretch *running = find_nearest(joining->joins, tid, HOLDER_RUNNING, time_ns);
    const struct stretch *blocked = find_nearest(joining->joins, tid, HOLDER_BLOCKED, time_ns);
    stack_id stack = running ? running->stack : blocked ? parent_of(profile, blocked->stack) : 0;
    sample.stack = builder_stack(profile, stack, profile->stacks.items[sample.stack].frame);
    sample.holder = 0;
    return sample;
}

/* `length_ns` is that of the whole wait, as far as it is known. */
static struct sample join(const struct joining *joining, struct sample sample, int64_t time_ns,
                          int64_t length_ns)
{
    struct wait_frame wait = joining->joins->requests.items[sample.holder - 1];
    return wait.holder ? join_holder(joining, sample, wait, time_ns, length_ns)
                       : join_readiness(joining, sample, time_ns);
}

static int by_sample_and_time(const void *first, const void *second)
{
    const struct event *left = *(const struct event *const *)first;
    const struct event *right = *(const struct event *const *)second;
    return left->sample != right->sample ? COMPARE(left->sample, right->sample)
                                         : COMPARE(left->time_ns, right->time_ns);
}

typedef VECTOR(struct part) part_list;

/* The sample's totals are exact, and its events may be only some of what happened. */
static void share_values(struct profile *profile, uint32_t index, const part_list *parts)
{
    double whole = 0;
    VECTOR_EACH(parts, part)
        whole += part->weight;
    size_t width = profile->metrics.count;
    VECTOR_EXTEND(&profile->sample_values, profile->samples.count * width);
    int64_t *values = profile->sample_values.items;
    for (size_t metric = 0; metric < width; metric++) {
        int64_t total = values[index * width + metric];
        int64_t given = 0;
        double weight = 0;
        for (size_t i = parts->count; i-- > 1;) {
            weight += parts->items[i].weight;
            int64_t share =
                llround(fmin(fmax((double)total, 0), 0x1p62) * (weight / whole)) - given;
            values[parts->items[i].index * width + metric] = share;
            given += share;
        }
        values[index * width + metric] = total - given;
    }
}

/* One past the last of the events that carry on the first one's wait. */
static size_t end_of_wait(const struct joining *joining, struct event *const *events, size_t count)
{
    size_t end = 1;
    while (end < count && events[end]->time_ns - events[end]->value - events[end - 1]->time_ns <
                              joining->period_ns / 16)
        end++;
    return end;
}

static int64_t length_of_wait(struct event *const *events, size_t count)
{
    return GREATER(events[count - 1]->time_ns - events[0]->time_ns, events[0]->value);
}

static void mark_long_waits(const struct joining *joining, struct event *const *events,
                            size_t count)
{
    struct wall_joins *joins = joining->joins;
    struct wait_frame wait =
        joins->requests.items[joining->profile->samples.items[events[0]->sample].holder - 1];
    for (size_t i = 0, end; wait.holder_state == HOLDER_IN_MUTEX && i < count; i = end) {
        end = i + end_of_wait(joining, events + i, count - i);
        int64_t start_ns = events[i]->time_ns - events[i]->value;
        const struct stretch *first = find_nearest(joins, wait.holder, HOLDER_IN_MUTEX, start_ns);
        if (!first || is_brief(joining, length_of_wait(events + i, end - i)))
            continue;
        for (struct stretch *each = &joins->stretches.items[first - joins->stretches.items];
             each < joins->stretches.items + joins->stretches.count && are_alike(each, first) &&
             each->end_ns <= events[end - 1]->time_ns;
             each++)
            each->is_in_long_wait |= each->end_ns >= start_ns;
    }
}

/* The first part takes the sample's own place. */
static void split_sample(const struct joining *joining, struct event *const *events, size_t count)
{
    struct profile *profile = joining->profile;
    uint32_t index = events[0]->sample;
    struct sample original = profile->samples.items[index];
    part_list parts = { 0 };
    VECTOR_RESERVE(&parts, 1);
    struct word_map places = { 0 };
    int64_t length_ns = 0;
    for (size_t i = 0, end = 0; i < count; i++) {
        struct event *event = events[i];
        if (i == end) {
            end = i + end_of_wait(joining, events + i, count - i);
            length_ns = length_of_wait(events + i, end - i);
        }
        struct sample sample =
            join(joining, original, event->time_ns - event->value / 2, length_ns);
        uint64_t *place = word_map_at(&places, word_pair(sample.stack, sample.holder));
        if (!*place) {
            uint32_t own = parts.count ? (uint32_t)VECTOR_PUSH(&profile->samples, sample) : index;
            *place = VECTOR_PUSH(&parts, (struct part){ sample, 0, own }) + 1;
        }
        parts.items[*place - 1].weight += (double)event->value + 1;
        event->sample = parts.items[*place - 1].index;
    }
    profile->samples.items[index] = parts.items[0].sample;
    share_values(profile, index, &parts);
    VECTOR_FREE(&parts);
    word_map_free(&places);
}

/* `events` are in the order of their samples. */
static void each_sample(const struct joining *joining, struct event *const *events, size_t count,
                        void (*visit)(const struct joining *, struct event *const *, size_t))
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && events[end]->sample == events[first]->sample)
            end++;
        visit(joining, events + first, end - first);
    }
}

static void split_samples(const struct joining *joining)
{
    struct profile *profile = joining->profile;
    size_t sample_count = profile->samples.count;
    bool *has_events = memory_allocate(sample_count, sizeof *has_events);
    VECTOR(struct event *) events = { 0 };
    VECTOR_EACH(&profile->events, event) {
        has_events[event->sample] = true;
        if (profile->samples.items[event->sample].holder)
            VECTOR_PUSH(&events, event);
    }
    VECTOR_SORT(&events, by_sample_and_time);
    each_sample(joining, events.items, events.count, mark_long_waits);
    each_sample(joining, events.items, events.count, split_sample);
    /* Without a time, there is nothing to join. */
    for (size_t i = 0; i < sample_count; i++)
        profile->samples.items[i].holder = has_events[i] ? profile->samples.items[i].holder : 0;
    VECTOR_FREE(&events);
    free(has_events);
}

void wall_joins_make(struct wall_joins *joins, struct profile *profile, int64_t period_ns)
{
    struct joining joining = { joins, profile, period_ns };
    if (joins->requests.count > 0) {
        list_stretches(&joining);
        split_samples(&joining);
        builder_drop_indexes(profile);
    }
    VECTOR_FREE(&joins->requests);
    VECTOR_FREE(&joins->stretches);
    word_map_free(&joins->number_of_request);
}
