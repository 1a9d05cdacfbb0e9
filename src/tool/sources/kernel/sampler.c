#include "tool/sources/kernel/sampler.h"

#include "tool/process/live_files.h"
#include "tool/sources/kernel/generated.h"
#include "tool/util/file.h"

enum { MAX_KERNEL_FRAMES = 256, NAME_NUMBER = 1 };

static bool is_ruby(const char *path)
{
    const char *name = file_base_name(path);
    return strncmp(name, "libruby", strlen("libruby")) == 0 ||
           (strncmp(name, "ruby", strlen("ruby")) == 0 &&
            !name[strlen("ruby") + strspn(name + strlen("ruby"), "0123456789.")]);
}

static struct mapped_file *find_file(void *context, struct task_thread *thread,
                                     const struct perf_mapping *record)
{
    struct sampler *sampler = context;
    sampler->has_seen_ruby |= is_ruby(record->path);
    generated_note_mapping(&sampler->spools, thread, record);
    return live_files_get(&sampler->files, thread->tid, record);
}

static const struct task_hooks hooks = { find_file, spools_describe_thread, spools_free_thread,
                                         spools_free_process };

bool sampler_open(struct sampler *sampler, struct sampling sampling, struct recording *recording,
                  const char *folder, struct error *error)
{
    *sampler = (struct sampler){
        .tasks = { &hooks, sampler, .is_live = true, &sampler->files },
        .spools = { recording, folder, sampling.kind->name },
        .meter = recording->settings.first_meter,
        .memo = memory_allocate(1, sizeof *sampler->memo),
    };
    return rings_open(&sampler->rings, sampling, error);
}

void sampler_close(struct sampler *sampler)
{
    rings_close(&sampler->rings);
    tasks_free(&sampler->tasks);
    mapped_files_free(&sampler->files);
    VECTOR_FREE(&sampler->words);
    free(sampler->memo);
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
                            const struct perf_sample *sample)
{
    const struct walk *walk = tasks_unwind(&sampler->tasks, thread, sample);
    if (walk->has_generated)
        generated_note_sample(&sampler->spools, thread, walk, (int64_t)sample->time_ns);
    uint32_t last_module = 0;
    for (size_t i = walk->count; i-- > 0;) {
        frame_word word = walk->frames[i].word;
        if (frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) != last_module) {
            last_module = frame_native_module(word);
            spools_describe_file(&sampler->spools, thread,
                                 mapped_files_at(&sampler->files, last_module));
        }
        VECTOR_PUSH(&sampler->words, word);
    }
    if (walk->count == 0)
        VECTOR_PUSH(&sampler->words, frame_pseudo(PSEUDO_TRUNCATED));
}

static void gather_frames(struct sampler *sampler, struct task_thread *thread,
                          const struct perf_sample *sample, bool is_in_kernel)
{
    sampler->words.count = 0;
    uintptr_t pc = stack_copy_first_frame(sample->copy).pc;
    /* During exec the registers are still the old program's, and during exit the memory is gone. */
    if (is_in_kernel && pc && !address_space_find(&thread->process->space, pc))
        VECTOR_PUSH(&sampler->words, frame_pseudo(PSEUDO_STARTUP));
    else if (pc || !is_in_kernel)
        add_user_frames(sampler, thread, sample);
    /* A context switch always ends in the scheduler: what matters is the code that waited. */
    if (is_in_kernel && (!sampler->rings.kind->is_kernels_own || sampler->words.count == 0))
        add_kernel_frames(sampler, perf_chain_part(sample->chain, PERF_CONTEXT_KERNEL));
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

/* A thread that began while chiri was attaching may have its own events and its parent's too. */
static bool is_duplicate(struct task_thread *thread, const struct ring_record *record)
{
    struct cursor body = record->body;
    uint64_t event = cursor_u64(&body);
    struct thread_spool *own = thread->data;
    uint64_t *chosen = word_map_at(&own->event_of_processor, (uint64_t)record->processor);
    if (!*chosen)
        *chosen = event;
    return *chosen != event;
}

static void take_sample(struct sampler *sampler, const struct ring_record *record)
{
    struct perf_sample sample;
    /* The id of a thread that is being reaped reads as -1. */
    if (!perf_sample_parse(&sampler->rings.attributes, record->body, &sample) ||
        (pid_t)sample.pid <= 0 || (pid_t)sample.tid <= 0)
        return;
    struct task_thread *thread =
        tasks_thread(&sampler->tasks, (pid_t)sample.pid, (pid_t)sample.tid);
    struct spool_writer *writer = spools_writer(&sampler->spools, thread);
    if (!writer || is_duplicate(thread, record))
        return;
    unsigned mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    gather_frames(sampler, thread, &sample, mode != PERF_RECORD_MISC_USER);
    writer_sample(writer, (struct sample_record){ .time_ns = record->time_ns,
                                                  .value = (int64_t)sample.period,
                                                  .meter = sampler->meter,
                                                  .count = 1,
                                                  .stack = store_stack(sampler, writer->spool) });
    sampler->samples++;
    sampler->sampled_events += (int64_t)sample.period;
}

static void handle_record(void *context, const struct ring_record *record)
{
    struct sampler *sampler = context;
    struct cursor body = record->body;
    if (record->header.type == PERF_RECORD_SAMPLE) {
        take_sample(sampler, record);
    } else if (record->header.type == PERF_RECORD_LOST) {
        cursor_u64(&body);
        sampler->lost_records += (int64_t)cursor_u64(&body);
    } else if (record->header.type == PERF_RECORD_THROTTLE) {
        sampler->was_throttled = true;
    }
    tasks_follow(&sampler->tasks, record->header, record->body);
}

void sampler_drain(struct sampler *sampler)
{
    rings_drain(&sampler->rings, handle_record, sampler);
}

struct spool_writer *sampler_first_writer(struct sampler *sampler)
{
    return spools_writer(&sampler->spools, tasks_first_thread(&sampler->tasks));
}

void sampler_charge(struct sampler *sampler, const char *name, int64_t amount)
{
    struct spool_writer *writer = sampler_first_writer(sampler);
    if (!writer || amount <= 0)
        return;
    if (name)
        writer_add(writer, RECORD_NAME, &(struct name_record){ NAME_NUMBER },
                   sizeof(struct name_record), name, strlen(name));
    frame_word word = name ? frame_make(FRAME_NAMED, NAME_NUMBER) : frame_pseudo(PSEUDO_KERNEL);
    /* In a tally, since it has no place on the timeline. */
    struct tally_key key = { sampler->meter, writer->thread, tree_child(writer->spool, 0, word) };
    struct spool_tally *tally =
        key.stack ? tree_tally(writer->spool, key, TALLY_SAMPLED_VALUES) : NULL;
    if (tally)
        tally_add_unshared(&tally->values[TALLY_VALUE], amount);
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
        writer_note(writer, is_warning, buffer_string(&text));
    buffer_free(&text);
}
