#include "tool/process/perf_record.h"

#include "tool/process/copy_parts.h"

/* Newer than some distributions' headers. */
enum { FORMAT_LOST = 1 << 4, BRANCH_HAS_INDEX = 1 << 17, BRANCH_HAS_COUNTERS = 1 << 19 };
enum { MAPPING_HAS_BUILD_ID = 1 << 14, BUILD_ID_BYTES = 20 };

enum { REGISTER_PC = UNWIND_REGISTER_COUNT };

static struct cursor take_words(struct cursor *body, uint64_t count, size_t words_each)
{
    return cursor_slice(body, LESSER(count, UINT32_MAX) * words_each * sizeof(uint64_t));
}

static size_t time_words(uint64_t format)
{
    return __builtin_popcountll(format &
                                (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static struct cursor take_readings(struct cursor *body, uint64_t format)
{
    size_t words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return take_words(body, 1, words_each + time_words(format));
    uint64_t count = cursor_u64(body);
    take_words(body, time_words(format), 1);
    return take_words(body, count, words_each);
}

bool perf_sample_next_reading(const struct perf_event_attr *attributes, struct cursor *readings,
                              uint64_t *id, uint64_t *count)
{
    uint64_t format = attributes->read_format;
    *count = cursor_u64(readings);
    take_words(readings, format & PERF_FORMAT_GROUP ? 0 : time_words(format), 1);
    *id = cursor_u64(readings);
    take_words(readings, (format & FORMAT_LOST) != 0, 1);
    return (format & PERF_FORMAT_ID) && !readings->failed;
}

static void skip_branches(struct cursor *body, uint64_t kinds)
{
    uint64_t count = cursor_u64(body);
    take_words(body, (kinds & BRANCH_HAS_INDEX) != 0, 1);
    take_words(body, count, kinds & BRANCH_HAS_COUNTERS ? 4 : 3);
}

static struct stack_copy take_copy(struct cursor *body, const struct perf_event_attr *attributes)
{
    struct stack_copy copy = { attributes->sample_regs_user, cursor_over(NULL, 0),
                               cursor_over(NULL, 0) };
    uint64_t abi = attributes->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : 0;
    struct cursor registers =
        take_words(body, abi ? __builtin_popcountll(copy.register_mask) : 0, 1);
    uint64_t size = attributes->sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(body) : 0;
    struct cursor room = cursor_slice(body, size);
    uint64_t filled = size ? cursor_u64(body) : 0;
    if (abi == PERF_SAMPLE_REGS_ABI_64) {
        copy.registers = registers;
        copy.stack = cursor_slice(&room, LESSER(filled, size));
    }
    return copy;
}

static void take_cookie(struct perf_sample *sample)
{
    struct cursor end = sample->chain;
    size_t size = cursor_left(&end) - 2 * sizeof(uint64_t);
    if (size > cursor_left(&end))
        return;
    struct cursor start = cursor_slice(&end, size);
    sample->is_deferred = cursor_u64(&end) == PERF_CONTEXT_COOKIE;
    sample->cookie = cursor_u64(&end);
    sample->chain = sample->is_deferred ? start : sample->chain;
}

bool perf_sample_parse(const struct perf_event_attr *attributes, struct cursor body,
                       struct perf_sample *sample)
{
    uint64_t fields = attributes->sample_type;
    *sample = (struct perf_sample){ .period = attributes->freq ? 0 : attributes->sample_period };
    take_words(&body, (fields & PERF_SAMPLE_IDENTIFIER) != 0, 1);
    if (fields & PERF_SAMPLE_IP)
        sample->address = cursor_u64(&body);
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&body);
        sample->tid = cursor_u32(&body);
    }
    if (fields & PERF_SAMPLE_TIME)
        sample->time_ns = cursor_u64(&body);
    uint64_t unused = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    take_words(&body, __builtin_popcountll(fields & unused), 1);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(&body);
    sample->readings = fields & PERF_SAMPLE_READ ? take_readings(&body, attributes->read_format)
                                                 : cursor_over(NULL, 0);
    sample->chain = take_words(&body, fields & PERF_SAMPLE_CALLCHAIN ? cursor_u64(&body) : 0, 1);
    take_cookie(sample);
    if (fields & PERF_SAMPLE_RAW)
        cursor_bytes(&body, cursor_u32(&body));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&body, attributes->branch_sample_type);
    sample->copy = take_copy(&body, attributes);
    return !body.failed;
}

bool perf_sample_parse_copy(struct cursor record, struct perf_sample *sample)
{
    const struct copy_header *header = (const void *)cursor_bytes(&record, sizeof *header);
    if (!header)
        return false;
    *sample = (struct perf_sample){
        .pid = header->pid,
        .tid = header->tid,
        .time_ns = header->time_ns,
        .period = header->period,
        .chain = copy_parts_find(record, COPY_CHAIN),
        .copy = { COPY_REGISTER_MASK,
                  cursor_over(header->registers, header->has_registers * sizeof header->registers),
                  copy_parts_memory(record, header->registers[COPY_REGISTER_SP]), record },
        .thread_pointer = header->thread_pointer,
    };
    return true;
}

struct cursor perf_chain_part(struct cursor chain, uint64_t context)
{
    while (cursor_left(&chain) > 0 && cursor_u64(&chain) != context)
        continue;
    size_t size = 0;
    for (struct cursor rest = chain;
         cursor_left(&rest) > 0 && cursor_u64(&rest) < PERF_CONTEXT_MAX;)
        size += sizeof(uint64_t);
    return cursor_slice(&chain, size);
}

/* DWARF's number for one of perf's, or REGISTER_PC, or -1. */
static int dwarf_number(unsigned perf_number)
{
#if defined(__x86_64__)
    enum { PERF_R8 = 16, PERF_R15 = 23 };
    static const int first[] = { 0, 3, 2, 1, 4, 5, UNWIND_FP, UNWIND_SP, REGISTER_PC };
    if (perf_number < COUNT_OF(first))
        return first[perf_number];
    return perf_number >= PERF_R8 && perf_number <= PERF_R15 ? (int)perf_number - PERF_R8 + 8 : -1;
#else
    return perf_number <= REGISTER_PC ? (int)perf_number : -1;
#endif
}

struct unwind_frame stack_copy_first_frame(struct stack_copy copy)
{
    struct unwind_frame frame = { .is_interrupted = true };
    for (uint64_t mask = copy.register_mask; mask; mask &= mask - 1) {
        int number = dwarf_number(__builtin_ctzll(mask));
        uint64_t value = cursor_u64(&copy.registers);
        if (number == REGISTER_PC)
            frame.pc = value;
        else if (number == UNWIND_SP)
            frame.sp = value;
        else if (number >= 0)
            unwind_frame_set(&frame, number, value);
    }
    return frame;
}

struct perf_mapping perf_mapping_parse(struct perf_event_header header, struct cursor body)
{
    struct perf_mapping record = { .is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA) };
    record.pid = cursor_u32(&body);
    record.tid = cursor_u32(&body);
    record.mapping.start = cursor_u64(&body);
    record.mapping.end = record.mapping.start + cursor_u64(&body);
    record.mapping.offset = cursor_u64(&body);
    if (header.type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_slice(&body, 4 + BUILD_ID_BYTES);
        if (header.misc & MAPPING_HAS_BUILD_ID) {
            size_t size = cursor_u32(&identity) & 0xff;
            record.build_id = (struct build_id){ identity.next, LESSER(size, BUILD_ID_BYTES) };
        } else {
            cursor_u64(&identity);
            record.inode = cursor_u64(&identity);
        }
        cursor_u64(&body);
    }
    const char *path = cursor_string(&body);
    record.is_code &= !body.failed;
    record.path = path ? path : "";
    return record;
}

bool perf_mapping_is_anonymous(const char *path)
{
    static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
                                          "/SYSV",  "[anon",     "[heap",          "[stack" };
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return !*path;
}
