#include "tool/model/schema.h"

#define FIELD(type, member, ...)                                                                   \
    {                                                                                              \
#member, offsetof(struct type, member), sizeof(((struct type *)NULL)->member), __VA_ARGS__ \
    }
#define INDEX(type, member, table) FIELD(type, member, SCHEMA_##table)
#define OPTIONAL_INDEX(type, member, table) FIELD(type, member, SCHEMA_##table, 0, true)
#define NUMBER(type, member, highest) FIELD(type, member, SCHEMA_NONE, highest)
#define TABLE(member) \
#member, offsetof(struct profile, member), sizeof *((struct profile *)NULL)->member.items

const struct schema schemas[SCHEMA_TABLE_COUNT] = {
    [SCHEMA_STRINGS] = { TABLE(strings), true },
    [SCHEMA_METRICS] = { TABLE(metrics),
                         false,
                         { INDEX(metric, name, STRINGS), INDEX(metric, unit, STRINGS),
                           NUMBER(metric, flags, UINT32_MAX) } },
    [SCHEMA_FACTS] = { TABLE(facts),
                       false,
                       { INDEX(fact, name, STRINGS), INDEX(fact, text, STRINGS),
                         INDEX(fact, unit, STRINGS), NUMBER(fact, number, UINT64_MAX) } },
    [SCHEMA_NOTES] = { TABLE(notes),
                       false,
                       { INDEX(note, text, STRINGS), NUMBER(note, level, NOTE_WARNING) } },
    [SCHEMA_MODULES] = { TABLE(modules),
                         true,
                         { INDEX(module, name, STRINGS), INDEX(module, path, STRINGS),
                           INDEX(module, build_id, STRINGS) } },
    [SCHEMA_FUNCTIONS] = { TABLE(functions),
                           true,
                           { INDEX(function, name, STRINGS), INDEX(function, symbol, STRINGS),
                             INDEX(function, owner, STRINGS), INDEX(function, module, MODULES),
                             INDEX(function, file, STRINGS),
                             NUMBER(function, first_line, UINT32_MAX),
                             NUMBER(function, kind, FUNCTION_KIND_COUNT - 1),
                             NUMBER(function, flags, UINT8_MAX) } },
    [SCHEMA_FRAMES] = { TABLE(frames),
                        true,
                        { INDEX(frame, function, FUNCTIONS), INDEX(frame, file, STRINGS),
                          NUMBER(frame, line, UINT32_MAX), NUMBER(frame, address, UINT64_MAX),
                          NUMBER(frame, category, CATEGORY_COUNT - 1),
                          NUMBER(frame, is_inlined, 1) } },
    [SCHEMA_STACKS] = { TABLE(stacks),
                        true,
                        { INDEX(stack, parent, STACKS), INDEX(stack, frame, FRAMES) } },
    [SCHEMA_PROCESSES] = { TABLE(processes),
                           true,
                           { NUMBER(process, pid, UINT32_MAX), INDEX(process, name, STRINGS) } },
    [SCHEMA_THREADS] = { TABLE(threads),
                         true,
                         { INDEX(thread, process, PROCESSES), NUMBER(thread, tid, UINT32_MAX),
                           INDEX(thread, name, STRINGS) } },
    [SCHEMA_LABELS] = { TABLE(labels),
                        true,
                        { INDEX(labels, rest, LABELS), INDEX(labels, key, STRINGS),
                          INDEX(labels, value, STRINGS) } },
    [SCHEMA_SAMPLES] = { TABLE(samples),
                         false,
                         { INDEX(sample, stack, STACKS), INDEX(sample, thread, THREADS),
                           INDEX(sample, labels, LABELS), OPTIONAL_INDEX(sample, holder, STACKS),
                           OPTIONAL_INDEX(sample, holder_thread, THREADS) } },
    [SCHEMA_EDGES] = { TABLE(edges),
                       false,
                       { INDEX(edge, caller, FRAMES), INDEX(edge, callee, FUNCTIONS),
                         NUMBER(edge, calls, UINT64_MAX) } },
    [SCHEMA_MARKERS] = { TABLE(markers),
                         false,
                         { NUMBER(marker, time_ns, UINT64_MAX), INDEX(marker, thread, THREADS),
                           INDEX(marker, name, STRINGS) } },
    [SCHEMA_POINTS] = { TABLE(points),
                        false,
                        { NUMBER(point, time_ns, UINT64_MAX), NUMBER(point, value, UINT64_MAX),
                          INDEX(point, process, PROCESSES), INDEX(point, name, STRINGS),
                          INDEX(point, unit, STRINGS) } },
    [SCHEMA_EVENTS] = { TABLE(events),
                        false,
                        { NUMBER(event, time_ns, UINT64_MAX), NUMBER(event, value, UINT64_MAX),
                          INDEX(event, sample, SAMPLES) } },
    [SCHEMA_SPANS] = { TABLE(spans),
                       true,
                       { NUMBER(span, time_ns, UINT64_MAX), NUMBER(span, duration_ns, INT64_MAX),
                         INDEX(span, thread, THREADS), INDEX(span, labels, LABELS) } },
    [SCHEMA_SPAN_TOTALS] = { TABLE(span_totals),
                             false,
                             { INDEX(span_total, thread, THREADS),
                               INDEX(span_total, labels, LABELS),
                               NUMBER(span_total, count, INT64_MAX),
                               NUMBER(span_total, total_ns, INT64_MAX),
                               NUMBER(span_total, max_ns, INT64_MAX) } },
    [SCHEMA_SPAN_REPEATS] = { TABLE(span_repeats),
                              false,
                              { INDEX(span_repeat, span, SPANS),
                                INDEX(span_repeat, thread, THREADS),
                                INDEX(span_repeat, labels, LABELS),
                                INDEX(span_repeat, name, STRINGS),
                                NUMBER(span_repeat, outer_count, INT64_MAX),
                                NUMBER(span_repeat, count, INT64_MAX),
                                NUMBER(span_repeat, most, INT64_MAX),
                                NUMBER(span_repeat, total_ns, INT64_MAX) } },
    [SCHEMA_SPAN_SITES] = { TABLE(span_sites),
                            false,
                            { INDEX(span_site, stack, STACKS), INDEX(span_site, labels, LABELS),
                              NUMBER(span_site, count, INT64_MAX) } },
};

/* Every VECTOR has this layout. It is copied in and out, since the types differ. */
typedef VECTOR(char) any_vector;

static any_vector vector_of(const struct profile *profile, enum schema_table table)
{
    any_vector vector;
    memcpy(&vector, (const char *)profile + schemas[table].vector_offset, sizeof vector);
    return vector;
}

size_t schema_count(const struct profile *profile, enum schema_table table)
{
    return vector_of(profile, table).count;
}

const char *schema_rows(const struct profile *profile, enum schema_table table)
{
    return vector_of(profile, table).items;
}

char *schema_resize(struct profile *profile, enum schema_table table, size_t count)
{
    any_vector vector = vector_of(profile, table);
    size_t row_size = schemas[table].row_size;
    if (!vector.items || count > vector.capacity)
        vector.items = vector_grow(vector.items, &vector.capacity, count, row_size);
    if (count > vector.count)
        memset(vector.items + vector.count * row_size, 0, (count - vector.count) * row_size);
    vector.count = count;
    memcpy((char *)profile + schemas[table].vector_offset, &vector, sizeof vector);
    return vector.items;
}

bool schema_highest(const struct profile *profile, enum schema_table table,
                    const struct schema_field *field, size_t row, uint64_t *highest)
{
    if (!field->refers_to) {
        *highest = field->most;
        return true;
    }
    size_t count = field->refers_to == table ? row : schema_count(profile, field->refers_to);
    *highest = count - 1;
    return count > 0;
}
