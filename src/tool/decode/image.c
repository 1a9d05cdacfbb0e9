#include "tool/decode/image.h"

#include <fnmatch.h>

#include "common/base/hash.h"
#include "common/spool/events.h"
#include "common/spool/wall.h"
#include "tool/decode/held_files.h"
#include "tool/decode/stacks.h"
#include "tool/model/builder.h"

enum { SAMPLES_BETWEEN_PROGRESS = 64 };

typedef void record_visitor(struct image *image, uint32_t thread, uint32_t type,
                            struct cursor record);

const struct reader *reader_with_id(enum reader_id id)
{
    static const struct reader *readers[READER_COUNT];
    static bool is_filled;
    if (!is_filled) {
        REGISTRY_EACH(chiri_readers, row)
            readers[(*row)->id] = *row;
        is_filled = true;
    }
    return readers[id];
}

struct cursor image_cursor_at(const struct image *image, spool_ref ref)
{
    struct cursor cursor = image->bytes;
    uint64_t offset = (uint64_t)ref * SPOOL_UNIT_BYTES;
    cursor.failed = offset < sizeof(struct spool_header);
    cursor_seek(&cursor, offset);
    return cursor;
}

string_id image_name(const struct image *image, uint32_t number)
{
    const uint64_t *name = word_map_find(&image->names, number);
    return name ? *name : 0;
}

const struct image_module *image_module(const struct image *image, uint32_t number)
{
    const uint64_t *index = word_map_find(&image->module_indexes, number);
    return index ? &image->modules.items[*index] : NULL;
}

/* A thread enters the profile only when something refers to it. Until then its entry holds its id
 * and name, and this bit. */
#define THREAD_IS_WAITING (UINT64_C(1) << 63)

thread_id image_thread(struct image *image, uint32_t number)
{
    uint64_t *entry = word_map_at(&image->threads, number);
    if (*entry == 0 || (*entry & THREAD_IS_WAITING)) {
        struct thread thread = { .process = image->process,
                                 .tid = (*entry & ~THREAD_IS_WAITING) >> 32,
                                 .name = (string_id)*entry };
        /* The two spools of a thread may have seen it under different names. */
        uint64_t *known =
            word_map_at(&image->finalize->thread_of_tid, word_pair(thread.process, thread.tid));
        if (!*known || !image->has_only_waits)
            *known = builder_thread(image->finalize->profile, thread);
        *entry = *known;
    }
    return *entry;
}

static void read_thread(struct image *image, uint32_t number, struct cursor record)
{
    struct thread_record thread;
    cursor_read(&record, &thread, sizeof thread);
    string_id name = builder_bytes(image->finalize->profile, thread.name,
                                   strnlen(thread.name, sizeof thread.name));
    *word_map_at(&image->threads, number) = THREAD_IS_WAITING | word_pair(thread.tid, name);
}

struct binary *image_find_binary(struct image *image, const struct module_record *module,
                                 const char *path, const char *root, struct cursor contents)
{
    struct finalize *finalize = image->finalize;
    char *held_path = held_files_find_binary(finalize->folder, module->device, module->inode,
                                             module->modified_ns);
    struct binary_identity identity = {
        .path = path,
        .root = root,
        .build_id = module->build_id,
        .build_id_size = module->build_id_size,
        .size = module->file_size,
        .modified_ns = module->modified_ns,
        .image = cursor_left(&contents) ? contents.next : NULL,
        .image_size = cursor_left(&contents),
        .held_path = held_path,
        .is_executable = module->flags & MODULE_IS_EXECUTABLE,
    };
    struct binary *binary = symbolizer_binary(finalize->symbolizer, &identity);
    free(held_path);
    return binary;
}

/* A recording that is reached through a process's root, as in a container, has its paths there. The
 * caller frees it; NULL for any other. */
static char *root_of(const char *folder)
{
    return fnmatch("/proc/+([0-9])/root/*", folder, FNM_EXTMATCH) == 0
               ? memory_format("%.*s", (int)(strstr(folder, "/root/") - folder + strlen("/root")),
                               folder)
               : NULL;
}

/* The agent knows a library by the loader's path, and a watcher outside by that of the mapping,
 * which has no links. Under two paths, each of its functions would be there twice. */
static struct binary *share_library(struct image *image, const struct module_record *module,
                                    struct binary *binary)
{
    if ((module->flags & MODULE_IS_EXECUTABLE) || !(module->build_id_size || module->modified_ns))
        return binary;
    uint64_t file = module->build_id_size ? hash_bytes(module->build_id, module->build_id_size)
                                          : hash_combine(module->modified_ns, module->file_size);
    struct word_map *maps = image->finalize->binary_of_file;
    const uint64_t *other = word_map_find(&maps[!image->has_only_waits], file);
    if (other)
        return (struct binary *)(uintptr_t)*other;
    *word_map_at(&maps[image->has_only_waits], file) = (uintptr_t)binary;
    return binary;
}

static void read_module(struct image *image, struct cursor record)
{
    struct image_module module;
    cursor_read(&record, &module.record, sizeof module.record);
    const char *path = cursor_string(&record);
    if (record.failed || module.record.build_id_size > sizeof module.record.build_id) {
        image->finalize->damaged_items++;
        return;
    }
    char *root = root_of(image->finalize->folder);
    module.binary = share_library(image, &module.record,
                                  image_find_binary(image, &module.record, path, root, record));
    free(root);
    *word_map_at(&image->module_indexes, module.record.number) =
        VECTOR_PUSH(&image->modules, module);
}

static void read_definition(struct image *image, uint32_t thread, uint32_t type,
                            struct cursor record)
{
    struct profile *profile = image->finalize->profile;
    if (type == RECORD_THREAD) {
        read_thread(image, thread, record);
    } else if (type == RECORD_MODULE) {
        read_module(image, record);
    } else if (type == RECORD_WAITS_ONLY) {
        image->has_only_waits = true;
    } else if (type == RECORD_NAME) {
        uint32_t number = cursor_u32(&record);
        *word_map_at(&image->names, number) =
            builder_bytes(profile, record.next, cursor_left(&record));
    } else if (type == RECORD_NOTE || type == RECORD_PASSING_NOTE) {
        enum note_level level = cursor_u32(&record) ? NOTE_WARNING : NOTE_HINT;
        builder_note(profile, level, "%.*s", (int)cursor_left(&record), record.next);
    }
}

static void pass_to_readers(struct image *image, uint32_t thread, uint32_t type,
                            struct cursor record)
{
    if (type >= RECORD_FIRST_OF_FEATURES)
        READERS_CALL(read_record, image, thread, type, record);
}

static uint32_t sample_of(struct image *image, const struct measurement *measurement)
{
    struct sample sample = {
        .stack = image_stack(image, measurement->stack, measurement->time_ns),
        .thread = image_thread(image, measurement->thread),
        .labels = measurement->renamed_labels ? measurement->renamed_labels
                                              : image_labels(image, measurement->labels),
        .holder = measurement->join,
    };
    struct profile *profile = image->finalize->profile;
    if (measurement->label_key)
        sample.labels = builder_labels(profile, sample.labels, measurement->label_key,
                                       measurement->label_value);
    return builder_sample(profile, sample);
}

uint32_t image_add_measurement(struct image *image, const struct measurement *measurement)
{
    struct finalize *finalize = image->finalize;
    const struct mode *mode = mode_of_meter(measurement->meter);
    uint32_t sample = sample_of(image, measurement);
    for (size_t i = 0; mode && i < MODE_MAX_METRICS && mode->metrics[i].name; i++)
        builder_add_to_sample(finalize->profile, sample, finalize->metrics[mode->meter][i],
                              measurement->values[i]);
    return sample;
}

/* Returns whether the measurement is still to be added. */
static bool offer_to_readers(struct image *image, struct measurement *measurement)
{
    const struct recording_settings *settings = &image->finalize->recording->settings;
    if (measurement->meter >= METER_COUNT) {
        image->finalize->damaged_items++;
        return false;
    }
    for (enum reader_id id = 0; id < READER_COUNT; id++) {
        const struct reader *reader = reader_with_id(id);
        if (reader && reader->read_measurement && reader->read_measurement(image, measurement))
            return false;
    }
    bool was_asked_for =
        (settings->meters & METER_BIT(measurement->meter)) && mode_of_meter(measurement->meter);
    image->finalize->damaged_items += !was_asked_for;
    return was_asked_for;
}

static void read_sample(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    struct sample_record sample;
    if ((type != RECORD_SAMPLE && type != RECORD_TIMELINE_SAMPLE) ||
        !cursor_read(&record, &sample, sizeof sample))
        return;
    struct measurement measurement = {
        .meter = sample.meter,
        .thread = thread,
        .stack = sample.stack,
        .labels = sample.labels,
        .time_ns = sample.time_ns,
        .values = { sample.value, sample.count },
    };
    if (!offer_to_readers(image, &measurement))
        return;
    struct finalize *finalize = image->finalize;
    struct event event = {
        .time_ns = image_profile_time(image, measurement.time_ns),
        .value = measurement.values[0],
        .sample = type == RECORD_SAMPLE ? image_add_measurement(image, &measurement)
                                        : sample_of(image, &measurement),
    };
    if (measurement.meter == finalize->timeline_meter && event.time_ns >= 0 && event.value >= 0)
        VECTOR_PUSH(&finalize->profile->events, event);
    if (finalize->progress && finalize->profile->events.count % SAMPLES_BETWEEN_PROGRESS == 0)
        finalize->progress("naming samples", finalize->profile->events.count, 0);
}

static bool is_all_zero(const struct tally_values *values)
{
    return memcmp(values, &(struct tally_values){ 0 }, sizeof *values) == 0;
}

static void read_tally(struct image *image, const struct copied_tally *tally)
{
    _Static_assert((int)MODE_MAX_METRICS <= TALLY_MAX_VALUES,
                   "a tally has a value for each metric");
    uint64_t key = frame_payload(tally->key);
    struct measurement measurement = {
        .meter = key >> TALLY_METER_SHIFT,
        .thread = (key >> TALLY_THREAD_SHIFT) % SPOOL_MAX_THREADS,
        .stack = tally->stack,
        .labels = (spool_ref)key,
        .time_ns = tally->created_ns,
        .is_tally = true,
        .totals = tally->totals.items,
    };
    memcpy(measurement.values, &tally->changes, sizeof measurement.values);
    const struct mode *mode = mode_of_meter(measurement.meter);
    bool is_empty = is_all_zero(mode && mode_has_levels(mode) ? &tally->totals : &tally->changes);
    if (frame_kind_of(tally->key) != FRAME_TALLY)
        image->finalize->damaged_items++;
    else if (!is_empty && offer_to_readers(image, &measurement))
        image_add_measurement(image, &measurement);
}

static void read_sums_without_room(struct image *image)
{
    for (uint32_t meter = 0; meter < METER_COUNT; meter++) {
        const _Atomic int64_t *values = image->header.without_room[meter];
        struct measurement measurement = {
            .meter = meter,
            .stack = SPOOL_STACK_NO_ROOM,
            .time_ns = image->header.start_ns,
            .is_tally = true,
            .values = { values[TALLY_VALUE], values[TALLY_SAMPLES] },
        };
        if (measurement.values[TALLY_VALUE] && offer_to_readers(image, &measurement))
            image_add_measurement(image, &measurement);
    }
}

static void visit_records(struct image *image, const struct spool_copy *copy, record_visitor *visit)
{
    VECTOR_EACH(&copy->chunks, chunk) {
        struct cursor records = spool_copy_records(copy, chunk);
        while (cursor_left(&records) > 0) {
            uint64_t offset = cursor_offset(&records);
            struct record_head head;
            cursor_read(&records, &head, sizeof head);
            struct cursor record = cursor_slice(&records, head.size);
            bool is_new = offset >= chunk->new_from && offset < chunk->new_until;
            if (!record.failed && (is_new || !record_is_event(head.type)))
                visit(image, chunk->thread, head.type, record);
            cursor_seek(&records, align_up(cursor_offset(&records), SPOOL_UNIT_BYTES));
        }
        image->finalize->damaged_items += records.failed && visit == read_definition;
    }
}

static const struct image *find_image(const struct finalize *finalize, const struct word_map *map,
                                      uint32_t key)
{
    const uint64_t *place = key ? word_map_find(map, key) : NULL;
    return place ? finalize->images.items[*place - 1] : NULL;
}

/* Exec and dynamic loading ran before the agent. The thread's CPU clock ran on through the exec. */
static void add_startup(struct image *image)
{
    const struct finalize *finalize = image->finalize;
    int64_t ns = image->header.counters[COUNTER_START_CPU_NS];
    if (!image->header.is_from_start || ns <= 0 ||
        !(finalize->recording->settings.meters & METER_BIT(METER_CPU)))
        return;
    const struct image *earlier =
        find_image(finalize, &finalize->last_image_of_pid, image->header.pid);
    if (earlier && !image->header.forked_from)
        ns -= GREATER(earlier->header.counters[COUNTER_ACCOUNTED_CPU_NS], 0);
    if (ns <= 0)
        return;
    struct profile *profile = finalize->profile;
    struct sample sample = { .stack = builder_stack(profile, 0,
                                                    stacks_pseudo_frame(profile, PSEUDO_STARTUP)),
                             .thread = image_thread(image, 1) };
    builder_add_to_sample(profile, builder_sample(profile, sample), finalize->metrics[METER_CPU][0],
                          ns);
}

static void release(struct image *image)
{
    image->bytes = cursor_over(NULL, 0);
    VECTOR_FREE(&image->modules);
    VECTOR_FREE(&image->nodes);
    struct word_map *maps[] = { &image->module_indexes, &image->names, &image->threads,
                                &image->label_sets, &image->node_indexes };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        word_map_free(maps[i]);
}

/* The latest, or 0. */
static string_id find_title(struct profile *profile, const struct spool_copy *copy)
{
    struct cursor latest = { 0 };
    int64_t latest_ns = 0;
    VECTOR_EACH(&copy->chunks, chunk) {
        struct cursor records = spool_copy_records(copy, chunk);
        for (struct record_head head; cursor_read(&records, &head, sizeof head);) {
            struct cursor record = cursor_slice(&records, head.size);
            struct title_record title;
            if (head.type == RECORD_TITLE && cursor_read(&record, &title, sizeof title) &&
                title.time_ns >= latest_ns) {
                latest = record;
                latest_ns = title.time_ns;
            }
            cursor_seek(&records, align_up(cursor_offset(&records), SPOOL_UNIT_BYTES));
        }
    }
    return builder_bytes(profile, latest.next, cursor_left(&latest));
}

/* The spools of one image are one process, whatever titles they have. */
static process_id find_process(const struct image *image, string_id title)
{
    const struct finalize *finalize = image->finalize;
    const struct spool_header *header = &image->header;
    struct profile *profile = finalize->profile;
    const struct image *same = image->has_only_waits
                                   ? find_image(finalize, &finalize->last_image_of_pid, header->pid)
                                   : NULL;
    if (!same && header->replaces)
        same = find_image(finalize, &finalize->image_of_number, header->first_number);
    if (!same) {
        string_id name = title ? title
                               : builder_bytes(profile, header->program,
                                               strnlen(header->program, sizeof header->program));
        return builder_process(profile, (struct process){ header->pid, name });
    }
    if (title && same->process &&
        memcmp(same->header.program, header->program, sizeof header->program) == 0)
        profile->processes.items[same->process].name = title;
    return same->process;
}

const struct image *image_read(struct finalize *finalize, const struct spool_copy *copy,
                               bool has_ended)
{
    const struct spool_header header = copy->header;
    struct profile *profile = finalize->profile;
    struct image *image = memory_allocate(1, sizeof *image);
    *image = (struct image){
        .finalize = finalize,
        .header = header,
        .forked_from = find_image(finalize, &finalize->image_of_number, header.forked_from),
        .has_ended = has_ended,
        .bytes = cursor_over(copy->bytes.bytes, copy->bytes.size),
    };
    VECTOR_PUSH(&finalize->images, image);
    if (header.architecture == ARCHITECTURE_X86_64 || header.architecture == ARCHITECTURE_AARCH64)
        profile->architecture = header.architecture;

    visit_records(image, copy, read_definition);
    image->process = find_process(image, find_title(profile, copy));
    READERS_CALL(begin_image, image);
    visit_records(image, copy, pass_to_readers);
    READERS_CALL(end_records, image);
    visit_records(image, copy, read_sample);
    VECTOR_EACH(&copy->tallies, tally)
        read_tally(image, tally);
    read_sums_without_room(image);
    add_startup(image);
    READERS_CALL(end_image, image);
    release(image);
    *word_map_at(&finalize->image_of_number, header.first_number) = finalize->images.count;
    if (!image->has_only_waits)
        *word_map_at(&finalize->last_image_of_pid, header.pid) = finalize->images.count;
    return image;
}
