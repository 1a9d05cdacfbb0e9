/* The spans of a part of a profile's time. */
#ifndef TOOL_ANALYSIS_SPAN_CUT_H
#define TOOL_ANALYSIS_SPAN_CUT_H

#include "tool/model/profile.h"

/* Leaves the spans that ended in the range, and counts their times from `shift_ns`. Those that were
 * not kept have no times: they are divided as the events of their outermost span are, with a
 * warning. The events must still be whole. */
void span_cut_apply(struct profile *profile, int64_t from_ns, int64_t until_ns, int64_t shift_ns);

#endif
