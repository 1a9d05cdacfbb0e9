#include "tool/model/schema.h"
#include "tool/store/blocks.h"
#include "tool/store/runs.h"

/* Items are numbered by first use, so an index is mostly the one after the highest so far, and a
 * stack's parent is mostly the row before it. Both then take one byte that compresses to nothing.
 */
static void write_column(struct buffer *body, const struct profile *profile,
                         enum schema_table table, const struct schema_field *field, size_t first,
                         size_t end)
{
    const char *rows = schema_rows(profile, table);
    uint64_t last = 0;
    for (size_t row = first; row < end; row++) {
        uint64_t value = schema_get(rows + row * schemas[table].row_size, field);
        if (field->refers_to == table) {
            buffer_add_uleb(body, row - value);
        } else if (field->refers_to) {
            buffer_add_uleb(body, value == last + 1 ? 0 : value + 1);
            last = GREATER(last, value);
        } else {
            buffer_add_sleb(body, (int64_t)(value - last));
            last = value;
        }
    }
}

static void write_values(struct buffer *body, const int64_t *values, size_t width, size_t first,
                         size_t end)
{
    for (size_t metric = 0; metric < width; metric++) {
        for (size_t row = first; row < end; row++)
            buffer_add_sleb(body, values[row * width + metric]);
    }
}

/* In this field or a later one. */
static bool has_any_value(const struct profile *profile, enum schema_table table,
                          const struct schema_field *field, size_t first, size_t end)
{
    const char *rows = schema_rows(profile, table);
    for (; field->name; field++) {
        for (size_t row = first; row < end; row++) {
            if (schema_get(rows + row * schemas[table].row_size, field))
                return true;
        }
    }
    return false;
}

static void write_table(struct buffer *body, const struct profile *profile, enum schema_table table,
                        size_t first, size_t end)
{
    const struct schema_field *field = schemas[table].fields;
    for (; field->name && !field->is_optional; field++)
        write_column(body, profile, table, field, first, end);
    if (table == SCHEMA_SAMPLES)
        write_values(body, profile->sample_values.items, profile->metrics.count, first, end);
    if (table == SCHEMA_EDGES)
        write_values(body, profile->edge_values.items, profile->metrics.count, first, end);
    for (size_t row = first; table == SCHEMA_STRINGS && row < end; row++)
        buffer_add(body, profile->strings.items[row], strlen(profile->strings.items[row]) + 1);
    if (!has_any_value(profile, table, field, first, end))
        return;
    for (; field->name; field++)
        write_column(body, profile, table, field, first, end);
}

static void write_code(struct buffer *body, const struct code *code)
{
    buffer_add_uleb(body, code->function);
    buffer_add_uleb(body, code->address);
    buffer_add_uleb(body, code->size);
    buffer_add(body, code->bytes, code->size);
    buffer_add_uleb(body, code->line_count);
    struct code_line last = { .address = code->address };
    for (uint32_t i = 0; i < code->line_count; last = code->lines[i++]) {
        buffer_add_sleb(body, (int64_t)(code->lines[i].address - last.address));
        buffer_add_sleb(body, (int64_t)code->lines[i].stack - last.stack);
    }
    buffer_add_uleb(body, code->target_count);
    uint64_t address = code->address;
    for (uint32_t i = 0; i < code->target_count; address = code->targets[i++].address) {
        buffer_add_sleb(body, (int64_t)(code->targets[i].address - address));
        buffer_add_uleb(body, code->targets[i].name);
    }
}

static void write_source(struct buffer *body, const struct source *source)
{
    buffer_add_uleb(body, source->path);
    buffer_add_uleb(body, source->size);
    buffer_add(body, &source->hash, sizeof source->hash);
    buffer_add_byte(body, source->is_newer_than_binary);
    buffer_add_byte(body, source->text != NULL);
    if (source->text)
        buffer_add(body, source->text, source->size);
}

static void write_settings(struct buffer *body, const struct profile *profile)
{
    buffer_add_uleb(body, profile->architecture);
    buffer_add_uleb(body, profile->default_metric);
    buffer_add_uleb(body, profile->timeline_metric);
    buffer_add_uleb(body, profile->has_edges_only);
}

void runs_write(struct buffer *block, const struct profile *profile, unsigned tag, size_t first,
                size_t end)
{
    struct buffer body = { 0 };
    if (tag < SCHEMA_TABLE_COUNT)
        write_table(&body, profile, tag, first, end);
    if (tag == RUN_SETTINGS)
        write_settings(&body, profile);
    for (size_t row = first; tag == RUN_CODE && row < end; row++)
        write_code(&body, &profile->code.items[row]);
    for (size_t row = first; tag == RUN_SOURCES && row < end; row++)
        write_source(&body, &profile->sources.items[row]);
    buffer_add_uleb(block, tag);
    buffer_add_uleb(block, end - first);
    buffer_add_uleb(block, body.size);
    buffer_add(block, body.bytes, body.size);
    buffer_free(&body);
}
