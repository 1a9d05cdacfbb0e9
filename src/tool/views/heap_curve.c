#include "tool/views/heap_curve.h"

#include <string.h>

#include "tool/analysis/merge.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

enum { COLUMNS = 40, HEIGHTS = 8 };

static const char *const bars[2][HEIGHTS] = {
    { "_", ".", ":", "-", "=", "+", "*", "#" },
    { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
};

static const struct point *highest_point(const struct profile *profile)
{
    const struct point *highest = NULL;
    VECTOR_EACH(&profile->points, point) {
        if (point->value > (highest ? highest->value : 0) &&
            strcmp(profile_string(profile, point->name), "heap") == 0)
            highest = point;
    }
    return highest;
}

/* Each column gets the highest level of its time, so that no spike is lost. */
static void fill_columns(const struct profile *profile, const struct point *highest, int64_t end_ns,
                         int64_t levels[static COLUMNS])
{
    size_t column = 0;
    int64_t level = 0;
    VECTOR_EACH(&profile->points, point) {
        if (point->process != highest->process || point->name != highest->name)
            continue;
        double place = (double)point->time_ns / (double)end_ns * COLUMNS;
        while (column + 1 < COLUMNS && (double)column + 1 <= place)
            levels[++column] = level;
        level = GREATER(point->value, 0);
        levels[column] = GREATER(levels[column], level);
    }
    while (++column < COLUMNS)
        levels[column] = level;
}

void heap_curve_describe(const struct terminal *terminal, const struct profile *profile,
                         struct buffer *text)
{
    const struct point *highest = highest_point(profile);
    if (!highest || facts_number(profile, FACT_MERGED_RUNS, 1) > 1)
        return;
    int64_t end_ns = GREATER(profile->points.items[profile->points.count - 1].time_ns,
                             GREATER(facts_number(profile, FACT_WALL, 0), 1));
    int64_t levels[COLUMNS] = { 0 };
    fill_columns(profile, highest, end_ns, levels);
    for (size_t i = 0; i < COLUMNS; i++) {
        size_t height = (size_t)((double)levels[i] / (double)highest->value * HEIGHTS);
        buffer_add_string(text, bars[terminal->has_unicode][LESSER(height, HEIGHTS - 1)]);
    }
    buffer_format(text, " over %s, highest at %s", units_time(end_ns).text,
                  units_time(highest->time_ns).text);
    if (profile->processes.count > 2)
        buffer_format(text, ", in process %u", profile->processes.items[highest->process].pid);
}
