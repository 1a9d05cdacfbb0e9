#include "tool/sources/kernel/sampler.h"

#include "common/base/clock.h"
#include "tool/process/live_files.h"
#include "tool/process/proc.h"
#include "tool/process/state.h"
#include "tool/sources/kernel/generated.h"
#include "tool/sources/kernel/user_stack.h"

enum { MAX_KERNEL_FRAMES = 256, NAME_NUMBER = 1 };

/* How long a record may wait in its ring. The files of a process that soon ends have to be opened,
 * and its names and generated code read, while it is there. */
enum {
    DRAIN_INTERVAL_MS = 20,
    /* Until an interpreter that may be starting has been found, its samples lack its frames. */
    STARTING_INTERVAL_MS = 2,
    PROGRAM_START_MS = 30,
    VM_START_MS = 500,
    /* New code tends to be followed by more, which may be collected before its names are read. */
    NEW_CODE_MS = 50,
    /* At a low rate, waking with cold caches is most of chiri's cost. So while the processes stay
     * the same, it lets more samples gather. */
    SETTLING_MS = 5000,
    BATCH_SAMPLES = 8,
    LONGEST_BATCH_MS = 80,
    /* After this long without a record, chiri has the BPF copier wake it instead. */
    IDLE_INTERVAL_MS = 100,
};

static struct mapped_file *find_file(void *context, struct task_thread *thread,
                                     const struct perf_mapping *record)
{
    struct sampler *sampler = context;
    generated_note_mapping(&sampler->spools, thread, record);
    return live_files_get(&sampler->files, thread->tid, record);
}

static const struct task_hooks hooks = { find_file, spools_describe_thread, spools_free_thread,
                                         spools_free_process };

static uint64_t planned_languages(const struct task_process *process)
{
    uint64_t languages = 0;
    for (int id = 0; id < INTERPRETER_COUNT; id++)
        languages |= (uint64_t)process->interpreters.vms[id].has_plan << id;
    return languages;
}

static void give_plans(const struct sampler *sampler, const struct task_process *process,
                       struct copy_image image)
{
    struct copy_plans plans = stops_plans_of(process);
    copier_set_plans(sampler->rings.copier, image, &plans);
}

static void use_new_plan(void *context, struct task_process *process)
{
    struct sampler *sampler = context;
    struct copy_image image;
    stops_ask(&sampler->stops, process, true);
    if (sampler->rings.copier && process_image_read(process->pid, &image))
        give_plans(sampler, process, image);
}

bool sampler_open(struct sampler *sampler, struct sampling sampling, struct recording *recording,
                  const char *folder, struct error *error)
{
    *sampler = (struct sampler){
        .tasks = { &hooks, sampler, .is_live = true, &sampler->files },
        .spools = { recording, folder, sampling.kind->name },
        .stacks = live_stacks_create(&sampler->tasks, use_new_plan, sampler),
        .meter = recording->settings.first_meter == METER_WALL ? METER_CPU
                                                               : recording->settings.first_meter,
        .memo = memory_allocate(1, sizeof *sampler->memo),
    };
    return rings_open(&sampler->rings, sampling, error);
}

void sampler_close(struct sampler *sampler)
{
    stops_free(&sampler->stops);
    missing_frames_free(&sampler->missing_frames);
    rings_close(&sampler->rings);
    live_stacks_free(sampler->stacks);
    tasks_free(&sampler->tasks);
    mapped_files_free(&sampler->files);
    VECTOR_FREE(&sampler->words);
    VECTOR_FREE(&sampler->starting);
    free(sampler->memo);
}

struct interpreter_search {
    struct mapped_files *files;
    pid_t pid;
    bool is_found;
};

static void search_mapping(void *context, const struct perf_mapping *record)
{
    struct interpreter_search *search = context;
    const struct mapped_file *file = record->is_code && !search->is_found
                                         ? live_files_get(search->files, search->pid, record)
                                         : NULL;
    search->is_found |= file && interpreters_are_in_file(file->elf) &&
                        proc_read_memory(search->pid, record->mapping.start, &(char){ 0 }, 1);
}

bool sampler_allow_stops(struct sampler *sampler, int64_t period_ns, pid_t first)
{
    if (sampler->rings.copier || sampler->meter != METER_CPU)
        return false;
    sampler->stops.copier.period_ns = period_ns;
    struct interpreter_search search = { &sampler->files, first };
    if (first)
        proc_each_mapping(first, search_mapping, &search);
    if (search.is_found)
        sampler->rings.attributes.sample_period = (uint64_t)period_ns;
    return search.is_found;
}

struct ring_totals sampler_stop(struct sampler *sampler)
{
    struct ring_totals totals = rings_stop(&sampler->rings);
    stops_end(&sampler->stops);
    if (sampler->extension)
        sampler->extension->stop(sampler->extension->context);
    sampler->extension = NULL;
    return totals;
}

void sampler_adopt(struct sampler *sampler, const pid_t *pids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tasks_adopt(&sampler->tasks, pids[i], true);
        live_stacks_discover(sampler->stacks, tasks_find_thread(&sampler->tasks, pids[i])->process);
    }
    sampler->start_ns = clock_now_ns();
    rings_reset(&sampler->rings);
    if (sampler->extension)
        sampler->extension->start(sampler->extension->context, sampler, pids, count);
}

static void add_kernel_frames(struct sampler *sampler, struct cursor chain)
{
    VECTOR_PUSH(&sampler->words, frame_pseudo(PSEUDO_KERNEL));
    for (size_t i = LESSER(cursor_left(&chain) / sizeof(uint64_t), MAX_KERNEL_FRAMES); i-- > 0;) {
        uint64_t address;
        memcpy(&address, chain.next + i * sizeof address, sizeof address);
        VECTOR_PUSH(&sampler->words, frame_make(FRAME_KERNEL, address - (i > 0)));
    }
}

static void add_user_frames(struct sampler *sampler, struct task_thread *thread,
                            const struct thread_sample *sample)
{
    struct live_stack stack = user_stack_read(sampler->stacks, &sampler->spools, thread, sample);
    VECTOR_RESERVE(&sampler->words, stack.count);
    memcpy(sampler->words.items, stack.words, stack.count * sizeof *stack.words);
    sampler->words.count = stack.count;
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        if (thread->interpreted[id].has_new_code)
            sampler->new_code_ns = sample->time_ns;
    }
}

static void gather_frames(struct sampler *sampler, struct task_thread *thread,
                          const struct taken_sample *sample)
{
    sampler->words.count = 0;
    uintptr_t pc = sample->user.start.pc;
    /* During exec the registers are still the old program's, and during exit the memory is gone. */
    if (sample->is_in_kernel && pc && !address_space_find(&thread->process->space, pc))
        VECTOR_PUSH(&sampler->words, frame_pseudo(PSEUDO_STARTUP));
    else if (pc || !sample->is_in_kernel)
        add_user_frames(sampler, thread, &sample->user);
    /* A context switch always ends in the scheduler: what matters is the code that waited. */
    if (sample->is_in_kernel && (!sampler->rings.kind->is_kernels_own || sampler->words.count == 0))
        add_kernel_frames(sampler, sample->kernel_chain);
}

static spool_ref store_stack(struct sampler *sampler, struct spool_header *spool)
{
    enum { HALF = STACK_MAX_FRAMES / 2 };
    frame_word *words = sampler->words.items;
    if (sampler->words.count > STACK_MAX_FRAMES) {
        memmove(words + HALF, words + sampler->words.count - HALF, HALF * sizeof *words);
        words[HALF] = frame_pseudo(PSEUDO_OMITTED);
        sampler->words.count = STACK_MAX_FRAMES;
    }
    if (sampler->memo_spool != spool->number)
        sampler->memo->count = 0;
    sampler->memo_spool = spool->number;
    return tree_stack(spool, sampler->memo, words, sizeof *words, sampler->words.count);
}

static void add_sample(struct sampler *sampler, struct task_thread *thread,
                       const struct taken_sample *sample)
{
    struct spool_writer *writer = &((struct thread_spool *)thread->data)->writer;
    gather_frames(sampler, thread, sample);
    writer_sample(writer, (struct sample_record){ .time_ns = sample->user.time_ns,
                                                  .value = sample->period,
                                                  .meter = sampler->meter,
                                                  .count = 1,
                                                  .stack = store_stack(sampler, writer->spool) });
    sampler->samples++;
    sampler->sampled_events += sample->period;
}

/* With its `data`; or NULL. */
static struct task_thread *thread_of(struct sampler *sampler, const struct taken_sample *sample)
{
    /* The id of a thread that is being reaped reads as -1. */
    if (sample->pid <= 0 || sample->tid <= 0)
        return NULL;
    struct task_thread *thread = tasks_thread(&sampler->tasks, sample->pid, sample->tid);
    return spools_writer(&sampler->spools, thread) ? thread : NULL;
}

void sampler_add(struct sampler *sampler, const struct taken_sample *sample)
{
    struct task_thread *thread = thread_of(sampler, sample);
    if (thread)
        add_sample(sampler, thread, sample);
}

/* A thread that began while chiri was attaching may have its own events and its parent's too. */
static bool is_duplicate(struct task_thread *thread, int processor, uint64_t event)
{
    struct thread_spool *own = thread->data;
    uint64_t *chosen = word_map_at(&own->event_of_processor, (uint64_t)processor);
    if (!*chosen)
        *chosen = event;
    return *chosen != event;
}

static struct taken_sample taken_of(const struct perf_sample *parsed, bool is_in_kernel)
{
    return (struct taken_sample){
        .pid = (pid_t)parsed->pid,
        .tid = (pid_t)parsed->tid,
        .period = (int64_t)parsed->period,
        .is_in_kernel = is_in_kernel,
        .kernel_chain = perf_chain_part(parsed->chain, PERF_CONTEXT_KERNEL),
        .user = thread_sample_of_perf(parsed),
    };
}

/* `copy` is NULL for a sample of perf's own. Whichever copier there is may lack the process's
 * plans: it may be new, or BPF's map may have dropped them while it was idle. */
static void follow_interpreters(struct sampler *sampler, const struct task_process *process,
                                const struct copy_header *copy)
{
    if (!interpreters_has_any(&process->interpreters))
        return;
    missing_frames_check(&sampler->missing_frames, process, &sampler->stops,
                         copy || sampler->stops_at_samples);
    if (copy && !(planned_languages(process) & ~(uint64_t)copy->languages))
        return;
    if (copy && sampler->rings.copier)
        give_plans(sampler, process, copy->image);
    else if (copy || planned_languages(process) || !sampler->missing_frames.warning)
        stops_ask(&sampler->stops, process, false);
}

static void take_stop(void *context, struct cursor body)
{
    struct sampler *sampler = context;
    struct perf_sample parsed;
    if (!perf_sample_parse_copy(body, &parsed) || (int64_t)parsed.time_ns < sampler->start_ns)
        return;
    struct taken_sample sample = taken_of(&parsed, false);
    struct task_thread *thread = thread_of(sampler, &sample);
    if (!thread)
        return;
    add_sample(sampler, thread, &sample);
    follow_interpreters(sampler, thread->process, (const void *)body.next);
}

static void take_sample(struct sampler *sampler, const struct ring_record *record)
{
    struct perf_sample parsed;
    struct cursor body = record->body;
    const struct copy_header *copy =
        record->header.type == RING_RECORD_COPY ? (const void *)body.next : NULL;
    if (record->time_ns < sampler->start_ns ||
        !(copy ? perf_sample_parse_copy(body, &parsed)
               : perf_sample_parse(&sampler->rings.attributes, body, &parsed)))
        return;
    struct taken_sample sample = taken_of(
        &parsed, (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER);
    if (!sample.is_in_kernel && stops_have_thread(&sampler->stops, sample.tid))
        return;
    struct task_thread *thread = thread_of(sampler, &sample);
    const struct sampler_extension *extension = sampler->extension;
    uint64_t event = copy ? copy->event : cursor_u64(&body);
    if (!thread || (extension ? !extension->weigh(extension->context, thread, event, &sample)
                              : is_duplicate(thread, record->processor, event)))
        return;
    add_sample(sampler, thread, &sample);
    if (!sample.is_in_kernel || copy)
        follow_interpreters(sampler, thread->process, copy);
}

static bool is_of_whole_process(const struct ring_record *record)
{
    struct cursor body = record->body;
    uint32_t pid = cursor_u32(&body);
    cursor_u32(&body);
    return (record->header.type == PERF_RECORD_FORK || record->header.type == PERF_RECORD_EXIT) &&
           cursor_u32(&body) == pid;
}

static void notice_starting_vm(struct sampler *sampler, struct perf_mapping record)
{
    const struct task_thread *thread = tasks_find_thread(&sampler->tasks, (pid_t)record.tid);
    const struct mapping *mapping =
        thread ? address_space_find(&thread->process->space, record.mapping.start) : NULL;
    if (mapping && mapping->file && mapping->file->interpreters)
        VECTOR_PUSH(&sampler->starting, (struct starting_vm){ thread->tid, clock_now_ns() });
}

static void handle_record(void *context, const struct ring_record *record)
{
    struct sampler *sampler = context;
    struct cursor body = record->body;
    sampler->last_record_ns = record->time_ns;
    if (record->header.type == PERF_RECORD_SAMPLE || record->header.type == RING_RECORD_COPY) {
        take_sample(sampler, record);
        return;
    }
    if (sampler->extension)
        sampler->extension->follow(sampler->extension->context, record);
    if (record->header.type == PERF_RECORD_LOST) {
        cursor_u64(&body);
        sampler->lost_records += (int64_t)cursor_u64(&body);
    } else if (record->header.type == PERF_RECORD_THROTTLE) {
        sampler->was_throttled = true;
    } else if (is_of_whole_process(record)) {
        sampler->last_process_ns = record->time_ns;
    }
    tasks_follow(&sampler->tasks, record->header, record->body);
    if (sampler->rings.copier && perf_is_mapping(record->header))
        notice_starting_vm(sampler, perf_mapping_parse(record->header, record->body));
}

void sampler_drain_until(struct sampler *sampler, int64_t time_ns)
{
    for (int64_t stop_ns; (stop_ns = stops_next_time_ns(&sampler->stops)) <= time_ns;) {
        rings_drain(&sampler->rings, stop_ns, handle_record, sampler);
        stops_take(&sampler->stops, take_stop, sampler);
    }
    sampler->lost_records += stops_take_losses(&sampler->stops);
    rings_drain(&sampler->rings, time_ns, handle_record, sampler);
    spools_replace_if_asked(&sampler->spools, &sampler->tasks);
}

static void search_starting_vms(struct sampler *sampler, int64_t now_ns)
{
    size_t kept = 0;
    VECTOR_EACH(&sampler->starting, vm) {
        const struct task_thread *thread = tasks_find_thread(&sampler->tasks, vm->tid);
        if (!thread || now_ns - vm->loaded_ns > VM_START_MS * NS_PER_MS)
            continue;
        live_stacks_discover(sampler->stacks, thread->process);
        if (!planned_languages(thread->process))
            sampler->starting.items[kept++] = *vm;
    }
    sampler->starting.count = kept;
}

struct pace {
    int64_t timeout_ms;
    bool is_prompt; /* the BPF copier wakes chiri at the next sample */
};

static struct pace choose_pace(const struct sampler *sampler, int64_t now_ns)
{
    const struct rings *rings = &sampler->rings;
    int64_t quiet_ms = (now_ns - sampler->last_record_ns) / NS_PER_MS;
    int64_t period_ms =
        sampler->meter == METER_CPU ? (int64_t)rings->attributes.sample_period / NS_PER_MS : 0;
    bool is_starting = sampler->starting.count > 0 ||
                       now_ns - sampler->first_wait_ns < PROGRAM_START_MS * NS_PER_MS;
    bool has_new_code = now_ns - sampler->new_code_ns < NEW_CODE_MS * NS_PER_MS;
    if (is_starting && (rings->copier || sampler->stops.copier.period_ns))
        return (struct pace){ STARTING_INTERVAL_MS };
    if (!rings->copier)
        return (struct pace){ has_new_code ? STARTING_INTERVAL_MS : DRAIN_INTERVAL_MS };
    if (quiet_ms > IDLE_INTERVAL_MS)
        return (struct pace){ IDLE_INTERVAL_MS, true };
    /* A counted call may be the program's last act, and its names must be read before it ends. */
    if (has_new_code || sampler->extension)
        return GREATER(period_ms, quiet_ms) > STARTING_INTERVAL_MS
                   ? (struct pace){ DRAIN_INTERVAL_MS, true }
                   : (struct pace){ STARTING_INTERVAL_MS };
    bool is_settled = now_ns - sampler->last_process_ns > SETTLING_MS * NS_PER_MS;
    int64_t batch_ms = is_settled ? LESSER(BATCH_SAMPLES * period_ms, LONGEST_BATCH_MS) : 0;
    return (struct pace){ GREATER(batch_ms, DRAIN_INTERVAL_MS) };
}

void sampler_wait(struct sampler *sampler, int other, int64_t deadline_ns)
{
    int64_t now_ns = clock_now_ns();
    if (!sampler->first_wait_ns)
        sampler->first_wait_ns = sampler->last_record_ns = sampler->last_process_ns = now_ns;
    struct pace pace = choose_pace(sampler, now_ns);
    int64_t timeout_ms = pace.timeout_ms;
    if (sampler->rings.copier)
        copier_set_prompt(sampler->rings.copier, pace.is_prompt);
    if (deadline_ns)
        timeout_ms = LESSER(timeout_ms, GREATER((deadline_ns - now_ns) / NS_PER_MS + 1, 0));
    rings_wait(&sampler->rings, other, (int)timeout_ms);
}

void sampler_drain(struct sampler *sampler)
{
    int64_t now_ns = clock_now_ns();
    sampler_drain_until(sampler, now_ns);
    search_starting_vms(sampler, now_ns);
    /* A spool gives the event's name, which a window without samples needs too. */
    if (sampler->meter == METER_EVENT && !sampler->tasks.first->data)
        sampler_first_writer(sampler);
    if (sampler->extension)
        sampler->extension->serve(sampler->extension->context);
}

struct spool_writer *sampler_first_writer(struct sampler *sampler)
{
    struct task_thread *thread = tasks_first_thread(&sampler->tasks);
    struct spool_writer *writer = spools_writer(&sampler->spools, thread);
    struct process_spool *process = thread->process->data;
    /* It may have had no sample, as a server's master. */
    if (writer)
        titles_check(&process->title, sampler->spools.recording, thread->process, writer);
    return writer;
}

/* In a tally, since it has no place on the timeline. */
static void charge(const struct sampler *sampler, struct spool_writer *writer, spool_ref stack,
                   int64_t amount)
{
    struct tally_key key = { sampler->meter, writer->thread, stack };
    struct spool_tally *tally = stack ? tree_tally(writer->spool, key, TALLY_SAMPLED_VALUES) : NULL;
    if (tally)
        tally_add_unshared(&tally->values[TALLY_VALUE], amount);
}

void sampler_charge_callee(struct sampler *sampler, struct spool_writer *writer, frame_word callee,
                           int64_t amount)
{
    spool_ref stack = tree_child(writer->spool, 0, frame_pseudo(PSEUDO_UNSAMPLED));
    charge(sampler, writer, stack && callee ? tree_child(writer->spool, stack, callee) : stack,
           amount);
}

void sampler_charge(struct sampler *sampler, const char *name, int64_t amount)
{
    struct spool_writer *writer = sampler_first_writer(sampler);
    if (!writer || amount <= 0)
        return;
    if (name && sampler->named_image != writer->spool->first_number &&
        writer_add(writer, RECORD_NAME, &(struct name_record){ NAME_NUMBER },
                   sizeof(struct name_record), name, strlen(name)))
        sampler->named_image = writer->spool->first_number;
    sampler->accounted.charged_events += amount;
    frame_word word = name ? frame_make(FRAME_NAMED, NAME_NUMBER) : frame_pseudo(PSEUDO_KERNEL);
    charge(sampler, writer, tree_child(writer->spool, 0, word), amount);
}

void sampler_note(struct sampler *sampler, bool is_warning, const char *format, ...)
{
    struct spool_writer *writer = sampler_first_writer(sampler);
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    if (writer)
        writer_add(writer, RECORD_PASSING_NOTE, &(struct note_record){ is_warning },
                   sizeof(struct note_record), text.bytes, text.size);
    buffer_free(&text);
}
