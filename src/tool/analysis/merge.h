/* The sum of profiles from several runs or hosts. */
#ifndef TOOL_ANALYSIS_MERGE_H
#define TOOL_ANALYSIS_MERGE_H

#include "tool/model/profile.h"
#include "tool/util/word_map.h"

/* How many runs a merged profile holds. */
#define FACT_MERGED_RUNS "merged_runs"

/* All zeroes is an empty sum. */
struct merger {
    struct profile *sum;
    int64_t end_ns; /* where the next timeline begins: after the last, unless the caller moves it */
    struct word_map known_code;
    struct word_map known_sources;
};

/* Refuses a profile whose metrics differ from those before it, and names both sets. */
bool merger_add(struct merger *merger, const struct profile *profile, struct error *error);
/* Whether it has the metrics of those before it, of which there is at least one. */
bool merger_accepts(const struct merger *merger, const struct profile *profile);

/* Whether the fact of this name is summed. */
bool merger_adds_up(const char *fact);

/* Finishes the sum, which stays the merger's. At least one profile was added. */
bool merger_finish(struct merger *merger, struct error *error);
void merger_free(struct merger *merger);

#endif
