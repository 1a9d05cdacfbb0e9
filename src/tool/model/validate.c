#include "tool/model/validate.h"

#include "tool/model/builder.h"
#include "tool/model/schema.h"

static bool validate_table(const struct profile *profile, enum schema_table table,
                           struct error *error)
{
    const struct schema *schema = &schemas[table];
    size_t count = schema_count(profile, table);
    if (schema->has_blank_row && count == 0)
        return error_set(error, "%s lacks its blank row", schema->name);
    const char *rows = schema_rows(profile, table);
    for (const struct schema_field *field = schema->fields; field->name; field++) {
        for (size_t row = 0; row < count; row++) {
            uint64_t highest = 0;
            bool is_blank = row == 0 && schema->has_blank_row;
            if ((!is_blank && !schema_highest(profile, table, field, row, &highest)) ||
                schema_get(rows + row * schema->row_size, field) > highest)
                return error_set(error, "%s[%zu].%s is out of range", schema->name, row,
                                 field->name);
        }
    }
    return true;
}

static bool validate_stacks(const struct profile *profile, struct error *error)
{
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        struct stack derived = builder_derive_stack(profile, stack->parent, stack->frame);
        if (stack->depth != derived.depth || stack->category != derived.category)
            return error_set(error, "stacks[%zu] has the wrong depth or category", i);
    }
    return true;
}

static bool validate_order(const struct profile *profile, enum schema_table table,
                           struct error *error)
{
    const struct schema *schema = &schemas[table];
    const char *rows = schema_rows(profile, table);
    int64_t previous_ns = INT64_MIN;
    for (size_t row = 0; row < schema_count(profile, table); row++) {
        int64_t time_ns = (int64_t)schema_get(rows + row * schema->row_size, &schema->fields[0]);
        if (time_ns < previous_ns)
            return error_set(error, "%s[%zu] is out of order", schema->name, row);
        previous_ns = time_ns;
    }
    return true;
}

static bool validate_metrics(const struct profile *profile, struct error *error)
{
    size_t width = profile->metrics.count;
    if (width > PROFILE_MAX_METRICS)
        return error_set(error, "there are more than %d metrics", PROFILE_MAX_METRICS);
    if (GREATER(profile->default_metric, profile->timeline_metric) >= GREATER(width, 1))
        return error_set(error, "the default or timeline metric does not exist");
    if (profile->sample_values.count != profile->samples.count * width ||
        profile->edge_values.count != profile->edges.count * width)
        return error_set(error, "samples and edges do not have one value for each metric");
    return true;
}

bool profile_validate_code(const struct profile *profile, const struct code *code)
{
    bool is_valid = code->function < profile->functions.count && (code->bytes || !code->size);
    for (uint32_t i = 0; is_valid && i < code->line_count; i++)
        is_valid = code->lines[i].stack < profile->stacks.count &&
                   (i == 0 || code->lines[i - 1].address <= code->lines[i].address);
    for (uint32_t i = 0; is_valid && i < code->target_count; i++)
        is_valid = code->targets[i].name < profile->strings.count &&
                   (i == 0 || code->targets[i - 1].address <= code->targets[i].address);
    return is_valid;
}

bool profile_validate(const struct profile *profile, struct error *error)
{
    for (enum schema_table table = SCHEMA_STRINGS; table < SCHEMA_TABLE_COUNT; table++) {
        if (!validate_table(profile, table, error))
            return false;
    }
    for (size_t i = 0; i < profile->code.count; i++) {
        if (!profile_validate_code(profile, &profile->code.items[i]))
            return error_set(error, "code[%zu] is out of range or out of order", i);
    }
    for (size_t i = 0; i < profile->sources.count; i++) {
        if (profile->sources.items[i].path >= profile->strings.count)
            return error_set(error, "sources[%zu].path is out of range", i);
    }
    return validate_metrics(profile, error) && validate_stacks(profile, error) &&
           validate_order(profile, SCHEMA_MARKERS, error) &&
           validate_order(profile, SCHEMA_POINTS, error) &&
           validate_order(profile, SCHEMA_EVENTS, error);
}
