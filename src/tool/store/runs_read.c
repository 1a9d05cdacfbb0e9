#include "tool/model/builder.h"
#include "tool/model/schema.h"
#include "tool/model/validate.h"
#include "tool/store/blocks.h"
#include "tool/store/runs.h"

/* Most numbers take one byte. */
static inline uint64_t read_unsigned(struct cursor *body)
{
    return LIKELY(cursor_left(body) && *body->next < 0x80) ? *body->next++ : cursor_uleb(body);
}

static inline int64_t read_signed(struct cursor *body)
{
    return LIKELY(cursor_left(body) && *body->next < 0x40) ? *body->next++ : cursor_sleb(body);
}

static uint64_t read_below(struct cursor *body, uint64_t limit)
{
    uint64_t value = cursor_uleb(body);
    body->failed |= value >= limit;
    return body->failed ? 0 : value;
}

static void read_column(struct cursor *from, const struct profile *profile, enum schema_table table,
                        struct schema_field field, char *rows, size_t first)
{
    /* A copy that stores to `rows` cannot alias, so that it stays in registers. */
    struct cursor body = *from;
    size_t end = schema_count(profile, table);
    size_t row_size = schemas[table].row_size;
    uint64_t highest;
    uint64_t last = 0;
    bool is_wrong = !schema_highest(profile, table, &field, first, &highest);
    for (size_t row = first; row < end; row++) {
        uint64_t value;
        if (field.refers_to == table) {
            value = row - read_unsigned(&body);
            highest = row - 1;
        } else if (field.refers_to) {
            value = read_unsigned(&body);
            value = value ? value - 1 : last + 1;
            last = GREATER(last, value);
        } else {
            value = last += (uint64_t)read_signed(&body);
        }
        is_wrong |= value > highest;
        schema_set(rows + row * row_size, &field, value);
    }
    body.failed |= is_wrong;
    *from = body;
}

static void read_values(struct cursor *body, int64_t *values, size_t width, size_t first,
                        size_t end)
{
    for (size_t metric = 0; metric < width; metric++) {
        for (size_t row = first; row < end; row++)
            values[row * width + metric] = read_signed(body);
    }
}

static void fit_values(struct profile *profile)
{
    size_t width = profile->metrics.count;
    VECTOR_EXTEND(&profile->sample_values, profile->samples.count * width);
    profile->sample_values.count = profile->samples.count * width;
    VECTOR_EXTEND(&profile->edge_values, profile->edges.count * width);
    profile->edge_values.count = profile->edges.count * width;
}

/* Checked before anything is allocated: every number takes at least one byte. */
static bool can_hold(const struct cursor *body, const struct profile *profile,
                     enum schema_table table, uint64_t count)
{
    size_t columns = table == SCHEMA_STRINGS;
    for (const struct schema_field *field = schemas[table].fields; field->name; field++)
        columns += !field->is_optional;
    if (table == SCHEMA_SAMPLES || table == SCHEMA_EDGES)
        columns += profile->metrics.count;
    if (table == SCHEMA_METRICS && (profile->metrics.count + count > PROFILE_MAX_METRICS ||
                                    profile->samples.count || profile->edges.count))
        return false;
    return count * columns <= cursor_left(body) &&
           schema_count(profile, table) + count <= STORE_MOST_ROWS;
}

static void read_table(struct cursor *body, struct profile *profile, enum schema_table table,
                       uint64_t count)
{
    if (!can_hold(body, profile, table, count)) {
        body->failed = true;
        return;
    }
    size_t first = schema_count(profile, table);
    size_t end = first + count;
    char *rows = schema_resize(profile, table, end);
    fit_values(profile);
    const struct schema_field *field = schemas[table].fields;
    for (; field->name && !field->is_optional; field++)
        read_column(body, profile, table, *field, rows, first);
    if (table == SCHEMA_SAMPLES)
        read_values(body, profile->sample_values.items, profile->metrics.count, first, end);
    if (table == SCHEMA_EDGES)
        read_values(body, profile->edge_values.items, profile->metrics.count, first, end);
    for (; field->name && cursor_left(body) > 0; field++)
        read_column(body, profile, table, *field, rows, first);
    for (size_t row = first; table == SCHEMA_STRINGS && row < end; row++) {
        const char *text = cursor_string(body);
        profile->strings.items[row] = arena_copy(&profile->arena, text, strlen(text));
    }
    for (size_t row = first; table == SCHEMA_STACKS && !body->failed && row < end; row++) {
        struct stack *stack = &profile->stacks.items[row];
        if (row + PROFILE_PREFETCH_STACKS < end) {
            __builtin_prefetch(&profile->stacks.items[stack[PROFILE_PREFETCH_STACKS].parent]);
            __builtin_prefetch(
                &profile->frames.items[stack[PROFILE_PREFETCH_STACKS].frame].category);
        }
        *stack = builder_derive_stack(profile, stack->parent, stack->frame);
    }
    if (body->failed) {
        schema_resize(profile, table, first);
        fit_values(profile);
    }
}

static void read_code(struct cursor *body, struct profile *profile)
{
    struct code code = { .function = read_below(body, profile->functions.count) };
    code.address = cursor_uleb(body);
    code.size = read_below(body, cursor_left(body));
    const uint8_t *bytes = cursor_bytes(body, code.size);
    code.bytes = bytes ? arena_copy(&profile->arena, bytes, code.size) : NULL;

    code.line_count = read_below(body, cursor_left(body) / 2 + 1);
    struct code_line *lines = arena_allocate(&profile->arena, code.line_count * sizeof *lines);
    struct code_line last = { .address = code.address };
    for (uint32_t i = 0; i < code.line_count; lines[i++] = last) {
        last.address += (uint64_t)read_signed(body);
        last.stack += (uint32_t)read_signed(body);
    }

    code.target_count = read_below(body, cursor_left(body) / 2 + 1);
    struct code_target *targets =
        arena_allocate(&profile->arena, code.target_count * sizeof *targets);
    struct code_target target = { .address = code.address };
    for (uint32_t i = 0; i < code.target_count; targets[i++] = target) {
        target.address += (uint64_t)read_signed(body);
        target.name = read_below(body, profile->strings.count);
    }
    code.lines = lines;
    code.targets = targets;
    body->failed |= !profile_validate_code(profile, &code);
    if (!body->failed)
        VECTOR_PUSH(&profile->code, code);
}

static void read_source(struct cursor *body, struct profile *profile)
{
    struct source source = { .path = read_below(body, profile->strings.count) };
    source.size = cursor_uleb(body);
    source.hash = cursor_u64(body);
    source.is_newer_than_binary = cursor_u8(body);
    const uint8_t *text = cursor_u8(body) ? cursor_bytes(body, source.size) : NULL;
    source.text = text ? arena_copy(&profile->arena, text, source.size) : NULL;
    if (!body->failed)
        VECTOR_PUSH(&profile->sources, source);
}

static void read_settings(struct cursor *body, struct profile *profile)
{
    uint64_t architecture = cursor_uleb(body);
    profile->architecture =
        architecture <= ARCHITECTURE_AARCH64 ? architecture : ARCHITECTURE_UNKNOWN;
    profile->default_metric = read_below(body, GREATER(profile->metrics.count, 1));
    profile->timeline_metric = read_below(body, GREATER(profile->metrics.count, 1));
    profile->has_edges_only = cursor_uleb(body) != 0;
}

bool runs_read(struct cursor *body, struct profile *profile, uint64_t tag, uint64_t count)
{
    if (count > STORE_MOST_ROWS)
        return false;
    if (tag > SCHEMA_NONE && tag < SCHEMA_TABLE_COUNT && count > 0)
        read_table(body, profile, tag, count);
    if (tag == RUN_SETTINGS)
        read_settings(body, profile);
    for (uint64_t row = 0; tag == RUN_CODE && row < count && !body->failed; row++)
        read_code(body, profile);
    for (uint64_t row = 0; tag == RUN_SOURCES && row < count && !body->failed; row++)
        read_source(body, profile);
    return !body->failed;
}
