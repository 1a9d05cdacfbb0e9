#include "tool/model/profile.h"

#include <string.h>

#include "tool/model/indexes.h"

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    indexes_free(profile->indexes);
    void *arrays[] = {
        profile->strings.items,     profile->metrics.items,       profile->modules.items,
        profile->functions.items,   profile->frames.items,        profile->stacks.items,
        profile->processes.items,   profile->threads.items,       profile->labels.items,
        profile->samples.items,     profile->sample_values.items, profile->edges.items,
        profile->edge_values.items, profile->events.items,        profile->markers.items,
        profile->points.items,      profile->code.items,          profile->sources.items,
        profile->facts.items,       profile->notes.items,         profile->spans.items,
        profile->span_totals.items, profile->span_repeats.items,  profile->span_sites.items,
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    arena_free(&profile->arena);
    free(profile);
}

int profile_find_metric(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (strcmp(profile_string(profile, profile->metrics.items[i].name), name) == 0)
            return (int)i;
    }
    return -1;
}

int64_t profile_total(const struct profile *profile, size_t metric)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile_sample_values(profile, i)[metric];
    return total;
}

string_id profile_label(const struct profile *profile, labels_id labels, const char *key)
{
    for (; labels; labels = profile->labels.items[labels].rest) {
        const struct labels *pair = &profile->labels.items[labels];
        if (strcmp(profile_string(profile, pair->key), key) == 0)
            return pair->value;
    }
    return 0;
}
