#include "tool/formats/perf_sample.h"

/* Newer than some distributions' headers. */
enum { FORMAT_LOST = 1 << 4, BRANCH_HAS_INDEX = 1 << 17, BRANCH_HAS_COUNTERS = 1 << 19 };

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
    if (fields & PERF_SAMPLE_RAW)
        cursor_bytes(&body, cursor_u32(&body));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&body, attributes->branch_sample_type);
    sample->copy = take_copy(&body, attributes);
    return !body.failed;
}
