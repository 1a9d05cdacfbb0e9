/* From the path of a thread's spans, as common/spool/spans.h spells it, to the model's labels. */
#ifndef TOOL_DECODE_SPAN_LABELS_H
#define TOOL_DECODE_SPAN_LABELS_H

#include "tool/model/profile.h"

/* The set with a LABEL_SPAN for each step, and the label that the step sets. */
labels_id span_labels_of_path(struct profile *profile, string_id path);

/* `labels`, with the set `to` in place of `from`, which it must extend. */
labels_id span_labels_rebase(struct profile *profile, labels_id labels, labels_id from,
                             labels_id to);

#endif
