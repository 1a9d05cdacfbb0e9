#include "tool/sources/wall/roster.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/proc.h"
#include "tool/sources/wall/task_files.h"

/* A search for children is followed by a pause this many times as long. */
enum { CHILD_SEARCH_FACTOR = 50 };

static struct watched_process *add(struct roster *roster, pid_t pid, struct process_start start)
{
    struct watched_process *process = process_open(roster->watching, pid, start);
    if (process)
        VECTOR_PUSH(&roster->processes, process);
    return process;
}

static void remove_at(struct roster *roster, size_t index)
{
    struct watched_process *process = roster->processes.items[index];
    struct watch_slot *slot = process->slot;
    process_close(process);
    roster->processes.items[index] = roster->processes.items[--roster->processes.count];
    if (slot)
        slot->state = SLOT_FREE;
}

/* The index, or the count. */
static size_t find(const struct roster *roster, pid_t pid)
{
    size_t index = 0;
    while (index < roster->processes.count && roster->processes.items[index]->pid != pid)
        index++;
    return index;
}

static void find_recording(void *context, const struct perf_mapping *record)
{
    struct roster *roster = context;
    if (record->mapping.start == (uintptr_t)roster->watching->spools.recording)
        roster->recording_inode = record->inode;
}

void roster_open_for_agents(struct roster *roster, struct watching *watching)
{
    *roster = (struct roster){ watching, .slots = recording_watch_slots(watching->spools.recording),
                               .start_ns = clock_now_ns() };
    proc_each_mapping(getpid(), find_recording, roster);
}

void roster_open(struct roster *roster, struct watching *watching, const pid_t *pids, size_t count,
                 bool is_launched)
{
    *roster = (struct roster){ watching };
    if (is_launched) {
        roster->awaited = pids[0];
        roster->own_mark = image_mark_read(getpid());
        return;
    }
    for (size_t i = 0; i < count; i++) {
        add(roster, pids[i], (struct process_start){ 0 });
        thread_list children = proc_children(pids[i]);
        VECTOR_EACH(&children, child)
            word_map_at(&roster->is_left_out, (uint32_t)*child);
        VECTOR_FREE(&children);
    }
}

struct mapping_search {
    uint64_t inode;
    bool is_found;
};

static void match_inode(void *context, const struct perf_mapping *mapping)
{
    struct mapping_search *search = context;
    search->is_found |= mapping->inode == search->inode && strstr(mapping->path, RECORDING_FILE);
}

/* Any recorded process can write any id into a slot, and chiri may be able to read processes that
 * it could not. */
static bool is_recorded(const struct roster *roster, pid_t pid)
{
    struct mapping_search search = { roster->recording_inode };
    proc_each_mapping(pid, match_inode, &search);
    return search.is_found;
}

static void take_offer(struct roster *roster, struct watch_slot *slot)
{
    pid_t pid = (pid_t)slot->pid;
    size_t earlier = find(roster, pid);
    if (earlier < roster->processes.count) {
        if (roster->processes.items[earlier]->slot == slot)
            return;
        /* A fork that calls exec makes two offers, and they may be found in either order. */
        if (roster->processes.items[earlier]->slot->start_ns > slot->start_ns) {
            slot->state = SLOT_FREE;
            return;
        }
        remove_at(roster, earlier);
    }
    int64_t now_ns = clock_now_ns();
    struct process_start start = { LESSER(GREATER(slot->start_ns, roster->start_ns), now_ns),
                                   GREATER(slot->start_cpu_ns, 0) };
    struct image_mark mark = pid > 0 ? image_mark_read(pid) : (struct image_mark){ 0 };
    struct watched_process *process =
        pid > 0 && (!mark.address || is_recorded(roster, pid)) ? add(roster, pid, start) : NULL;
    if (!process) {
        slot->state = SLOT_FREE;
        return;
    }
    process->slot = slot;
    process->mark = mark;
    process->is_hidden = !mark.address;
    process->labels.layout = slot->labels;
    atomic_compare_exchange_strong(&slot->state, &(uint32_t){ SLOT_OFFERED }, SLOT_WATCHED);
}

static void take_offers(struct roster *roster)
{
    uint32_t count = roster->slots->offer_count;
    for (size_t i = 0; count != roster->offer_count && i < WATCH_SLOTS; i++) {
        struct watch_slot *slot = &roster->slots->slots[i];
        if (slot->state == SLOT_OFFERED)
            take_offer(roster, slot);
        else if (slot->state == SLOT_WITHDRAWN &&
                 find(roster, (pid_t)slot->pid) == roster->processes.count)
            slot->state = SLOT_FREE;
    }
    roster->offer_count = count;
}

static void find_children(struct roster *roster, struct watched_process *process)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < process->next_child_search_ns)
        return;
    int64_t start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    thread_list children = proc_children(process->pid);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    VECTOR_EACH(&children, child) {
        if (*child != getpid() && !word_map_find(&roster->is_left_out, (uint32_t)*child) &&
            find(roster, *child) == roster->processes.count)
            add(roster, *child, (struct process_start){ (process->children_ns + now_ns) / 2 });
    }
    VECTOR_FREE(&children);
    process->children_ns = now_ns;
    process->next_child_search_ns = now_ns + CHILD_SEARCH_FACTOR * cost_ns;
    process->may_have_children = false;
}

/* A new image with the agent makes an offer of its own. */
bool roster_look(struct roster *roster, bool is_thorough)
{
    if (roster->slots)
        take_offers(roster);
    if (roster->awaited && image_mark_is_gone(&roster->own_mark, roster->awaited)) {
        add(roster, roster->awaited, (struct process_start){ 0 });
        roster->awaited = 0;
    }
    bool is_idle = roster->processes.count > 0;
    for (size_t i = roster->processes.count; i-- > 0;) {
        struct watched_process *process = roster->processes.items[i];
        bool is_withdrawn = process->slot && process->slot->state == SLOT_WITHDRAWN;
        enum activity activity = is_withdrawn ? PROCESS_ENDED : process_look(process, is_thorough);
        is_idle &= activity == PROCESS_IDLE;
        process->may_have_children |= activity == PROCESS_ACTIVE && !roster->slots;
        if (process->may_have_children)
            find_children(roster, process);
        else
            process->children_ns = process->listed_ns;
        if (activity != PROCESS_ENDED && !process->has_called_exec)
            continue;
        pid_t successor = activity != PROCESS_ENDED && !roster->slots ? process->pid : 0;
        remove_at(roster, i);
        if (successor)
            add(roster, successor, (struct process_start){ 0 });
    }
    return is_idle;
}

static bool has_had_sample(struct watched_thread *thread)
{
    enum { LEAST_PERIODS = 3, USUAL_TICK_NS = 4 * NS_PER_MS };
    const struct ledger *ledger = &thread->ledger;
    if (!thread->sampled_from_ns)
        thread->sampled_from_ns = ledger->clocks.cpu_ns + 1;
    return ledger->clocks.cpu_ns - thread->sampled_from_ns >
           LEAST_PERIODS * ledger->period_ns + USUAL_TICK_NS;
}

enum glance roster_glance(const struct roster *roster, bool is_sampling)
{
    enum { LEAST_ROUNDS = 3 };
    bool is_complete = true;
    VECTOR_EACH(&roster->processes, process) {
        VECTOR_EACH(&(*process)->threads, each) {
            struct watched_thread *thread = *each;
            is_complete &= (is_sampling && has_had_sample(thread)) || thread->ledger.wait_stack ||
                           thread->ledger.is_hidden;
        }
    }
    if (roster->watching->round < LEAST_ROUNDS)
        return GLANCE_UNFINISHED;
    return is_complete ? GLANCE_COMPLETE : GLANCE_NEEDS_SAMPLES;
}

void roster_close(struct roster *roster)
{
    while (roster->processes.count > 0)
        remove_at(roster, roster->processes.count - 1);
    VECTOR_FREE(&roster->processes);
    word_map_free(&roster->is_left_out);
}
