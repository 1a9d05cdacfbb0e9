/* Which samples and functions a selection keeps. For selection.c. */
#ifndef TOOL_ANALYSIS_FILTERS_H
#define TOOL_ANALYSIS_FILTERS_H

#include "tool/analysis/selection.h"

struct verdicts {
    bool *drops_sample;
    bool *hides_function;
    bool hides_by_pattern;
};

/* Release the verdicts with verdicts_free(), whatever the result. */
bool filters_judge(const struct profile *profile, const struct selection *selection,
                   struct verdicts *verdicts, struct error *error);
void verdicts_free(struct verdicts *verdicts);

#endif
