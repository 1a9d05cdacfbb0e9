/* The model's plain tables, described as data, so that the validator and the file's reader and
 * writer agree on what each field may hold. */
#ifndef TOOL_MODEL_SCHEMA_H
#define TOOL_MODEL_SCHEMA_H

#include <string.h>

#include "tool/model/profile.h"

/* A table refers only to itself and to those before it. Profiles store these numbers. */
enum schema_table {
    SCHEMA_NONE,
    SCHEMA_STRINGS, /* has no fields */
    SCHEMA_METRICS,
    SCHEMA_FACTS,
    SCHEMA_NOTES,
    SCHEMA_MODULES,
    SCHEMA_FUNCTIONS,
    SCHEMA_FRAMES,
    SCHEMA_STACKS,
    SCHEMA_PROCESSES,
    SCHEMA_THREADS,
    SCHEMA_LABELS,
    SCHEMA_SAMPLES,
    SCHEMA_EDGES,
    SCHEMA_MARKERS,
    SCHEMA_POINTS,
    SCHEMA_EVENTS,
    SCHEMA_SPANS,
    SCHEMA_SPAN_TOTALS,
    SCHEMA_SPAN_REPEATS,
    SCHEMA_SPAN_SITES,
    SCHEMA_TABLE_COUNT
};

enum { SCHEMA_MOST_FIELDS = 8 };

struct schema_field {
    const char *name; /* NULL after the last */
    uint8_t offset;
    uint8_t size;
    uint8_t refers_to; /* a table; a row of the field's own table must be an earlier one */
    uint64_t most;     /* for a number */
    bool is_optional;  /* a file has it after all else, or not at all where it is 0 throughout */
};

struct schema {
    const char *name;
    size_t vector_offset;
    size_t row_size;
    bool has_blank_row;
    struct schema_field fields[SCHEMA_MOST_FIELDS + 1];
};

extern const struct schema schemas[SCHEMA_TABLE_COUNT];

size_t schema_count(const struct profile *profile, enum schema_table table);
const char *schema_rows(const struct profile *profile, enum schema_table table);
/* Sets the number of rows, and returns the first. New rows are zeroed. */
char *schema_resize(struct profile *profile, enum schema_table table, size_t count);

/* The highest value that `field` may have in row `row`. False when it can have none. */
bool schema_highest(const struct profile *profile, enum schema_table table,
                    const struct schema_field *field, size_t row, uint64_t *highest);

static inline uint64_t schema_get(const char *row, const struct schema_field *field)
{
    uint64_t value = 0;
    if (field->size == sizeof(uint32_t))
        memcpy(&value, row + field->offset, sizeof(uint32_t));
    else if (field->size == sizeof(uint64_t))
        memcpy(&value, row + field->offset, sizeof(uint64_t));
    else
        value = (uint8_t)row[field->offset];
    return value;
}

static inline void schema_set(char *row, const struct schema_field *field, uint64_t value)
{
    if (field->size == sizeof(uint32_t))
        memcpy(row + field->offset, &value, sizeof(uint32_t));
    else if (field->size == sizeof(uint64_t))
        memcpy(row + field->offset, &value, sizeof(uint64_t));
    else
        row[field->offset] = (char)value;
}

#endif
