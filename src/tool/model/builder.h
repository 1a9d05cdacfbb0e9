/* Filling a profile. The builder_ functions that return an index intern: an equal item is found,
 * not added again. Arrays without such a function are appended to with VECTOR_PUSH. So may the
 * others be, by a reader that knows its items to be distinct; the indexes catch up when needed. */
#ifndef TOOL_MODEL_BUILDER_H
#define TOOL_MODEL_BUILDER_H

#include "tool/model/profile.h"

/* An empty profile, with its blank items. */
struct profile *builder_create(void);

string_id builder_string(struct profile *profile, const char *text);
/* A NUL among the bytes becomes the four characters \x00. */
string_id builder_bytes(struct profile *profile, const void *bytes, size_t size);
string_id builder_format(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);

/* By name. Samples and edges that exist get 0 for a new metric. The caller keeps to
 * PROFILE_MAX_METRICS. */
uint32_t builder_metric(struct profile *profile, const char *name, const char *unit,
                        uint32_t flags);

module_id builder_module(struct profile *profile, struct module module);
/* A function that is found gains the flags, and whichever other fields it lacked. */
function_id builder_function(struct profile *profile, struct function function);
frame_id builder_frame(struct profile *profile, struct frame frame);
/* A frame that is not code; `name` has its brackets. */
frame_id builder_pseudo_frame(struct profile *profile, const char *name, enum category category);
/* The stack `parent` with `frame` called from it. */
stack_id builder_stack(struct profile *profile, stack_id parent, frame_id frame);
/* What builder_stack() would append, for a reader that pushes stacks itself. */
struct stack builder_derive_stack(const struct profile *profile, stack_id parent, frame_id frame);

process_id builder_process(struct profile *profile, struct process process);
thread_id builder_thread(struct profile *profile, struct thread thread);
labels_id builder_labels(struct profile *profile, labels_id rest, string_id key, string_id value);

/* The index of a sample or edge, whose values start at 0. */
uint32_t builder_sample(struct profile *profile, struct sample sample);
uint32_t builder_edge(struct profile *profile, frame_id caller, function_id callee);
/* These saturate; builder_finish() then refuses the profile. */
void builder_add_to_sample(struct profile *profile, uint32_t sample, uint32_t metric,
                           int64_t value);
void builder_add_to_edge(struct profile *profile, uint32_t edge, uint32_t metric, int64_t value);

/* A note that is already there is not repeated. */
void builder_note(struct profile *profile, enum note_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* Sorts what is kept by time, releases the indexes, and refuses a profile whose values could
 * overflow when they are summed. */
bool builder_finish(struct profile *profile, struct error *error);
void builder_drop_indexes(struct profile *profile);

#endif
