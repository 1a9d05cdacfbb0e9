#include "agent/compat/gperftools_files.h"

#include <fcntl.h>
#include <link.h>

#include "agent/api/bridge.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum { FIRST_OUTPUT_BYTES = 64 * 1024, READ_BYTES = 4096, FILE_MODE = 0600 };

struct known_module {
    uint64_t bias;
    bool is_programs;
};

struct stack_sum {
    spool_ref stack;
    int64_t ns;
};

struct reading {
    struct output *output;
    struct spool_header *spool;
    struct known_module *modules; /* by number */

    /* For CPU samples. */
    int64_t period_ns;
    int64_t since_ns;
    int64_t until_ns;
    struct stack_sum *sums;
    size_t sum_capacity;
    size_t sum_count;
    int64_t samples;
    size_t records;
};

static char *reserve(struct output *output, size_t size)
{
    if (!output->has_failed && output->size + size > output->capacity) {
        size_t capacity = GREATER(2 * output->capacity, FIRST_OUTPUT_BYTES);
        long moved = output->bytes ? system_grow(output->bytes, output->capacity, capacity)
                                   : (long)system_map_zeroes(capacity);
        output->has_failed = moved <= 0;
        if (!output->has_failed)
            *output = (struct output){ (char *)moved, output->size, capacity };
    }
    return output->has_failed ? NULL : output->bytes + output->size;
}

static void add_bytes(struct output *output, const void *bytes, size_t size)
{
    char *room = reserve(output, size);
    if (room) {
        memcpy(room, bytes, size);
        output->size += size;
    }
}

static void add_word(struct output *output, uint64_t word)
{
    add_bytes(output, &word, sizeof word);
}

static void add_text(struct output *output, const char *text)
{
    add_bytes(output, text, strlen(text));
}

static void add_number(struct output *output, const char *before, uint64_t number, unsigned base)
{
    char digits[24];
    struct text text = text_over(digits, sizeof digits);
    text_add_number(&text, number, base);
    add_text(output, before);
    add_text(output, digits);
}

static void add_memory_map(void *into)
{
    struct output *output = into;
    /* The process's own file is empty once its first thread has ended. */
    long descriptor =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    char *room;
    for (long size; (room = reserve(output, READ_BYTES)) &&
                    (size = SYSTEM_CALL(SYS_read, descriptor, room, READ_BYTES)) > 0;)
        output->size += size;
    SYSTEM_CALL(SYS_close, descriptor);
}

void output_free(struct output *output)
{
    if (output->bytes)
        system_unmap(output->bytes, output->capacity);
}

struct saving {
    const struct output *output;
    const char *path;
    size_t offset;
    bool is_complete;
};

static void write_file(void *state)
{
    struct saving *saving = state;
    const struct output *output = saving->output;
    long descriptor =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, saving->path, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    if (descriptor < 0)
        return;
    size_t done = 0;
    for (long size; done < output->size &&
                    (size = SYSTEM_CALL(SYS_pwrite64, descriptor, output->bytes + done,
                                        output->size - done, saving->offset + done)) > 0;)
        done += size;
    /* A file from an earlier run becomes private too. A device cannot be truncated, and keeps its
     * mode. */
    if (SYSTEM_CALL(SYS_ftruncate, descriptor, saving->offset + done) == 0)
        SYSTEM_CALL(SYS_fchmod, descriptor, FILE_MODE);
    SYSTEM_CALL(SYS_close, descriptor);
    saving->is_complete = done == output->size;
}

bool output_save(const struct output *output, const char *path, size_t offset)
{
    struct saving saving = { output, path, offset, false };
    if (!output->has_failed)
        chiri_private_open_files(write_file, &saving);
    return saving.is_complete;
}

static void visit_records(struct reading *reading,
                          void (*visit)(struct reading *reading, uint32_t type, const void *record))
{
    const struct spool_chunk *chunk;
    for (spool_ref ref = reading->spool->last_chunk; ref; ref = chunk->previous) {
        chunk = spool_at(reading->spool, ref);
        const char *end = (const char *)(chunk + 1) + chunk->committed;
        for (const char *next = (const char *)(chunk + 1); next < end;) {
            const struct record_head *head = (const struct record_head *)next;
            visit(reading, head->type, head + 1);
            next += sizeof *head + align_up(head->size, SPOOL_UNIT_BYTES);
        }
    }
}

static void read_module(struct reading *reading, uint32_t type, const void *record)
{
    const struct module_record *module = record;
    if (type == RECORD_MODULE)
        reading->modules[module->number % FRAME_MAX_MODULES] =
            (struct known_module){ module->bias, !(module->flags & MODULE_IS_AGENT) };
}

/* Moves `stack` to its caller's, and gives the address that it left; 0 at the root. Frames that are
 * not the program's machine code have no place in these formats. */
static uint64_t next_address(const struct reading *reading, spool_ref *stack)
{
    while (*stack) {
        const struct spool_node *node = spool_at(reading->spool, *stack);
        const struct known_module *module = &reading->modules[frame_native_module(node->frame)];
        *stack = node->parent;
        if (frame_kind_of(node->frame) == FRAME_GENERATED)
            return frame_payload(node->frame);
        if (frame_kind_of(node->frame) == FRAME_NATIVE && module->is_programs)
            return module->bias + frame_native_address(node->frame);
    }
    return 0;
}

static void read_spool(struct reading *reading, void (*read)(struct spool_header *, void *))
{
    size_t size = FRAME_MAX_MODULES * sizeof *reading->modules;
    reading->modules = system_map_zeroes(size);
    reading->output->has_failed |= !reading->modules || !chiri_private_read_spool(read, reading);
    if (reading->modules)
        system_unmap(reading->modules, size);
}

void files_add_cpu_header(struct output *output, int64_t period_ns)
{
    const uint64_t words[] = { 0, 3, 0, period_ns / NS_PER_US, 0 };
    add_bytes(output, words, sizeof words);
}

void files_add_cpu_trailer(struct output *output)
{
    const uint64_t words[] = { 0, 1, 0 };
    add_bytes(output, words, sizeof words);
    chiri_private_open_files(add_memory_map, output);
}

static void sum_sample(struct reading *reading, uint32_t type, const void *record)
{
    const struct sample_record *sample = record;
    if ((type != RECORD_SAMPLE && type != RECORD_TIMELINE_SAMPLE) ||
        sample->time_ns <= reading->since_ns || sample->time_ns > reading->until_ns ||
        reading->sum_count + 1 == reading->sum_capacity)
        return;
    size_t index = hash_word(sample->stack) % reading->sum_capacity;
    while (reading->sums[index].stack && reading->sums[index].stack != sample->stack)
        index = (index + 1) % reading->sum_capacity;
    reading->sum_count += !reading->sums[index].stack;
    reading->sums[index].stack = sample->stack;
    reading->sums[index].ns += sample->value;
}

/* Both pprofs take a caller that nearly all records share for a signal's frame, and delete it. So
 * every other record gives its callers a byte early, which is still inside the call. */
static void add_cpu_record(struct reading *reading, spool_ref stack, int64_t count)
{
    uint64_t depth = 0;
    for (spool_ref rest = stack; next_address(reading, &rest);)
        depth++;
    if (!depth || !count)
        return;
    add_word(reading->output, count);
    add_word(reading->output, depth);
    add_word(reading->output, next_address(reading, &stack));
    for (uint64_t address; (address = next_address(reading, &stack));)
        add_word(reading->output, address + (reading->records % 2 == 0));
    reading->records++;
    reading->samples += count;
}

static void read_cpu_samples(struct spool_header *spool, void *context)
{
    struct reading *reading = context;
    reading->spool = spool;
    /* Room for every node that there is, and as many again. */
    reading->sum_capacity = 2 * spool->used / sizeof(struct spool_node);
    reading->sums = system_map_zeroes(reading->sum_capacity * sizeof *reading->sums);
    reading->output->has_failed |= !reading->sums;
    if (!reading->sums)
        return;
    visit_records(reading, sum_sample);
    visit_records(reading, read_module);
    int64_t carried_ns = reading->period_ns / 2;
    for (size_t i = 0; i < reading->sum_capacity; i++) {
        carried_ns += reading->sums[i].ns;
        int64_t count = carried_ns / reading->period_ns;
        int64_t split = reading->records == 0 ? count / 2 : 0;
        carried_ns %= reading->period_ns;
        add_cpu_record(reading, reading->sums[i].stack, split);
        add_cpu_record(reading, reading->sums[i].stack, count - split);
    }
    system_unmap(reading->sums, reading->sum_capacity * sizeof *reading->sums);
}

int64_t files_add_cpu_samples(struct output *output, int64_t period_ns, int64_t since_ns,
                              int64_t until_ns)
{
    struct reading reading = {
        .output = output, .period_ns = period_ns, .since_ns = since_ns, .until_ns = until_ns
    };
    read_spool(&reading, read_cpu_samples);
    return reading.samples;
}

static const char *const operator_names[] = {
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
};

/* The program's own, and the C++ library's. */
static struct code_range {
    uintptr_t start;
    size_t size;
} operators[2 * COUNT_OF(operator_names)];

void files_find_operators(void)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        void *function = dlsym(i % 2 ? RTLD_NEXT : RTLD_DEFAULT, operator_names[i / 2]);
        Dl_info info;
        const Elf64_Sym *symbol = NULL;
        if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
            operators[i] = (struct code_range){ (uintptr_t)function, symbol->st_size };
    }
    /* A look-up that succeeds clears the error, which is not the program's to see. */
    (void)!dlsym(RTLD_DEFAULT, "malloc");
}

static bool is_in_operator(uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (address - operators[i].start < operators[i].size)
            return true;
    }
    return false;
}

struct heap_row {
    int64_t live_count;
    int64_t live_bytes;
    int64_t count;
    int64_t bytes;
};

/* Frees are read first, so that none comes without its allocation. */
static bool read_row(const struct spool_tally *tally, struct heap_row *row)
{
    if (frame_payload(tally->node.frame) >> TALLY_METER_SHIFT != METER_HEAP)
        return false;
    int64_t freed_count = tally->values[HEAP_FREED_COUNT] >> HEAP_COUNT_SHIFT;
    int64_t freed_bytes = tally->values[HEAP_FREED_BYTES];
    int64_t count = tally->values[HEAP_ALLOCATED_COUNT] >> HEAP_COUNT_SHIFT;
    int64_t bytes = tally->values[HEAP_ALLOCATED_BYTES];
    *row = (struct heap_row){ GREATER(count - freed_count, 0), GREATER(bytes - freed_bytes, 0),
                              count, bytes };
    /* What is left of a mapping may have lost the part that counted, which Go's pprof refuses. */
    row->live_count += row->live_bytes && !row->live_count;
    return count > 0;
}

static void add_row(struct output *output, const struct heap_row *row)
{
    add_number(output, " ", row->live_count, 10);
    add_number(output, ": ", row->live_bytes, 10);
    add_number(output, " [ ", row->count, 10);
    add_number(output, ": ", row->bytes, 10);
    add_text(output, "] @");
}

static void read_heap(struct spool_header *spool, void *context)
{
    struct reading *reading = context;
    reading->spool = spool;
    spool_ref last = spool->last_tally;
    visit_records(reading, read_module);
    const struct spool_tally *tally;
    struct heap_row row;
    struct heap_row sum = { 0 };
    for (spool_ref ref = last; ref; ref = tally->previous) {
        if (read_row(tally = spool_at(spool, ref), &row))
            sum =
                (struct heap_row){ sum.live_count + row.live_count, sum.live_bytes + row.live_bytes,
                                   sum.count + row.count, sum.bytes + row.bytes };
    }
    add_text(reading->output, "heap profile:");
    add_row(reading->output, &sum);
    add_text(reading->output, " heapprofile\n");
    for (spool_ref ref = last; ref; ref = tally->previous) {
        if (!read_row(tally = spool_at(spool, ref), &row))
            continue;
        add_row(reading->output, &row);
        spool_ref stack = tally->node.parent;
        uint64_t address = next_address(reading, &stack);
        /* tcmalloc is itself the operator, so its stacks begin at the operator's caller. */
        while (is_in_operator(address))
            address = next_address(reading, &stack);
        for (; address; address = next_address(reading, &stack))
            add_number(reading->output, " 0x", address + 1, 16);
        add_text(reading->output, "\n");
    }
}

void files_add_heap_profile(struct output *output)
{
    read_spool(&(struct reading){ .output = output }, read_heap);
    add_text(output, "\nMAPPED_LIBRARIES:\n");
    chiri_private_open_files(add_memory_map, output);
}
