#include "tool/analysis/last_samples.h"

#include <string.h>

#include "common/base/clock.h"
#include "tool/analysis/moment.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/decode/recorded_process.h"
#include "tool/model/builder.h"
#include "tool/model/copier.h"
#include "tool/util/units.h"

/* A wait reaches the spool within a second, and a window's cut may just have taken all there was.
 */
enum { READING_GAP_MS = 100, MOST_READINGS = 13 };

#define FRAME_NAME_BLOCKED_SINCE "[blocked since this sample]"
#define STATE_BLOCKED "blocked"

struct missing_thread {
    pid_t pid;
    pid_t tid;
    uint64_t own_ids; /* as the agent knows the two */
    bool is_found;
};

struct search {
    struct profile *glance;
    int64_t start_ns; /* after all of its own events */
    VECTOR(struct missing_thread) threads;
};

static uint64_t ids_of(const struct profile *profile, thread_id id)
{
    const struct thread *thread = &profile->threads.items[id];
    return word_pair(profile->processes.items[thread->process].pid, thread->tid);
}

static void find_missing(struct search *search, pid_t pid, const struct word_map *has_stack)
{
    thread_list threads = proc_threads(pid);
    VECTOR_EACH(&threads, tid) {
        if (!word_map_find(has_stack, word_pair(pid, *tid)))
            VECTOR_PUSH(&search->threads, (struct missing_thread){
                                              pid, *tid,
                                              word_pair(proc_status_number(pid, "NStgid", true),
                                                        proc_status_number(*tid, "NSpid", true)) });
    }
    VECTOR_FREE(&threads);
}

static bool is_running(pid_t tid)
{
    struct buffer status = { 0 };
    bool is = proc_read(tid, "status", &status) && strstr(status.bytes, "\nState:\tR");
    buffer_free(&status);
    return is;
}

static void add_event(struct search *search, struct sample sample, struct event event)
{
    event.sample = builder_sample(search->glance, sample);
    /* A selection leaves out what measured nothing. */
    builder_add_to_sample(search->glance, event.sample, search->glance->timeline_metric,
                          GREATER(event.value, 1));
    event.time_ns += search->start_ns;
    VECTOR_PUSH(&search->glance->events, event);
}

/* As wall mode has it: a wait ends in a frame of its own. */
static void give_state(struct profile *glance, struct sample *sample, bool is_blocked)
{
    sample->labels =
        builder_labels(glance, 0, builder_string(glance, LABEL_STATE),
                       builder_string(glance, is_blocked ? STATE_BLOCKED : STATE_RUNNING));
    if (!is_blocked)
        return;
    frame_id since = builder_pseudo_frame(glance, FRAME_NAME_BLOCKED_SINCE, CATEGORY_WAITING);
    if (sample->stack)
        sample->stack = builder_stack(glance, sample->stack, since);
    sample->stack = builder_stack(glance, sample->stack, since);
    builder_note(
        glance, NOTE_WARNING,
        "blocked threads cannot be read from outside here, so each has its last sample, which "
        "may be from long before it blocked; record with -m wall to see where they wait, or "
        "see chiri doctor");
}

/* The same thread may have a row already, for its time without a stack. */
static thread_id thread_in_glance(struct profile *glance, const struct missing_thread *missing,
                                  string_id process_name)
{
    char name[16];
    proc_thread_name(missing->tid, name);
    struct thread thread = { .tid = (uint32_t)missing->tid, .name = builder_string(glance, name) };
    for (process_id id = 1; id < glance->processes.count; id++)
        thread.process =
            glance->processes.items[id].pid == (uint32_t)missing->pid ? id : thread.process;
    if (!thread.process)
        thread.process =
            builder_process(glance, (struct process){ (uint32_t)missing->pid, process_name });
    return builder_thread(glance, thread);
}

/* The index of each thread's last event that says where it was, plus one. */
static struct word_map find_last_events(const struct profile *recorded)
{
    struct word_map lasts = { 0 };
    for (size_t i = 0; i < recorded->events.count; i++) {
        const struct sample *sample = &recorded->samples.items[recorded->events.items[i].sample];
        const char *state =
            profile_string(recorded, profile_label(recorded, sample->labels, LABEL_STATE));
        if (recorded->stacks.items[sample->stack].depth > 1 && strcmp(state, STATE_READY) != 0)
            *word_map_at(&lasts, ids_of(recorded, sample->thread)) = i + 1;
    }
    return lasts;
}

/* Returns whether a later reading may find more. */
static bool take_samples(struct search *search, const struct profile *recorded, bool has_waits)
{
    struct word_map lasts = find_last_events(recorded);
    struct copier copier = copier_create(recorded, search->glance);
    bool may_find_more = false;
    VECTOR_EACH(&search->threads, thread) {
        const uint64_t *last = word_map_find(&lasts, thread->own_ids);
        may_find_more |= !thread->is_found && !last && (has_waits || is_running(thread->tid));
        if (thread->is_found || !last)
            continue;
        struct event event = recorded->events.items[*last - 1];
        struct sample sample = copier_sample(&copier, recorded->samples.items[event.sample]);
        const struct thread *copied = &search->glance->threads.items[sample.thread];
        sample.thread = thread_in_glance(search->glance, thread,
                                         search->glance->processes.items[copied->process].name);
        if (!has_waits)
            give_state(search->glance, &sample, !is_running(thread->tid));
        add_event(search, sample, event);
        thread->is_found = true;
    }
    copier_free(&copier);
    word_map_free(&lasts);
    return may_find_more;
}

static void read_recording(struct search *search, const char *folder)
{
    struct decoder *decoder = decoder_create();
    decoder_stream(decoder)->holds_spools = true;
    struct recording recording;
    struct error ignored;
    bool goes_on = true;
    for (int i = 0; goes_on && i < MOST_READINGS; i++) {
        if (i > 0)
            nanosleep(&(struct timespec){ .tv_nsec = READING_GAP_MS * NS_PER_MS }, NULL);
        struct profile *recorded = builder_create();
        goes_on = folder_read_recording(folder, &recording, &ignored) &&
                  decoder_read(decoder, folder, &recording, recorded, NULL, &ignored) &&
                  take_samples(search, recorded, recording.settings.meters & METER_BIT(METER_WALL));
        profile_free(recorded);
    }
    decoder_free(decoder);
}

/* Threads that have had no sample are listed all the same. */
static void add_unfound(struct search *search, const struct word_map *is_listed)
{
    VECTOR_EACH(&search->threads, thread) {
        if (thread->is_found || word_map_find(is_listed, word_pair(thread->pid, thread->tid)))
            continue;
        char name[16];
        proc_thread_name(thread->pid, name);
        struct sample sample = { .thread = thread_in_glance(search->glance, thread,
                                                            builder_string(search->glance, name)) };
        give_state(search->glance, &sample, !is_running(thread->tid));
        add_event(search, sample, (struct event){ 0 });
    }
}

bool last_samples_add(struct profile *glance, const thread_list *processes)
{
    struct word_map is_listed = { 0 };
    struct word_map has_stack = { 0 };
    struct moment moment = moment_at_end(glance, 0);
    VECTOR_EACH(&moment.threads, thread) {
        word_map_at(&is_listed, ids_of(glance, thread->thread));
        if (thread->stack)
            word_map_at(&has_stack, ids_of(glance, thread->thread));
    }
    moment_free(&moment);

    struct search search = { glance,
                             glance->events.count
                                 ? glance->events.items[glance->events.count - 1].time_ns + 1
                                 : 0 };
    VECTOR(char *) folders = { 0 };
    VECTOR_EACH(processes, pid) {
        size_t count = search.threads.count;
        find_missing(&search, *pid, &has_stack);
        char *folder = search.threads.count > count
                           ? recorded_process_folder(*pid, &(struct error){ 0 })
                           : NULL;
        bool is_new = folder != NULL;
        VECTOR_EACH(&folders, known)
            is_new = is_new && strcmp(*known, folder) != 0;
        search.threads.count = folder ? search.threads.count : count;
        if (is_new)
            VECTOR_PUSH(&folders, folder);
        else
            free(folder);
    }
    bool is_recorded = folders.count > 0;
    if (is_recorded && glance->metrics.count == 0)
        builder_metric(glance, "wall", UNIT_NANOSECONDS, 0);
    VECTOR_EACH(&folders, folder) {
        read_recording(&search, *folder);
        free(*folder);
    }
    add_unfound(&search, &is_listed);
    VECTOR_FREE(&folders);
    VECTOR_FREE(&search.threads);
    word_map_free(&has_stack);
    word_map_free(&is_listed);
    return is_recorded && builder_finish(glance, &(struct error){ 0 });
}
