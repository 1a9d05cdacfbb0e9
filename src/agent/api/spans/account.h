/* What is written about spans, and the rules that bound it. Async-signal-safe. For a thread inside
 * the agent. */
#ifndef AGENT_API_SPANS_ACCOUNT_H
#define AGENT_API_SPANS_ACCOUNT_H

#include "agent/api/spans/pool.h"

/* For a new session or spool. */
void account_reset(void);

/* Counts a span that has ended, also in those around it, and keeps it if it is among the slowest.
 * The thread's labels must be the span's. */
void account_for_span(struct thread *thread, struct open_span *span, int64_t duration_ns);

/* Whether a lumped span is slow enough to get its own name after all. */
bool account_deserves_name(struct span_path *lumped, int64_t duration_ns);

/* Changes when the thread takes a sample. */
static inline uint32_t account_written_bytes(const struct thread *thread)
{
    return thread->writer.chunk ? thread->writer.chunk->committed : 0;
}

/* Says that the thread's samples of the span so far belong to `path`. */
void account_for_renaming(struct thread *thread, const struct open_span *span,
                          struct span_path *path);

enum span_warning { WARNING_NO_MEMORY, WARNING_NAMES, WARNING_OPEN_SPANS, WARNING_DETAIL };
/* Each is written once to a spool. */
void account_warn(struct thread *thread, enum span_warning warning);

/* The name of SPAN_LABEL_KEY, or NULL without memory. */
struct name *account_label_key(void);

#endif
