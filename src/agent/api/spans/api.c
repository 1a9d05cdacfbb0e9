/* The calls by which a program marks out spans. Without a session each is a few instructions. */
#include "agent/api/spans/spans.h"

#include "chiri/chiri.h"

chiri_span chiri_span_begin_labelled(const char *key, const char *name)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return 0;
    chiri_span span = spans_begin(
        thread, (struct span_step){ key ? key : "", name && *name ? name : SPAN_UNNAMED });
    thread_leave(thread);
    return span;
}

chiri_span chiri_span_begin(const char *name)
{
    return chiri_span_begin_labelled(NULL, name);
}

void chiri_span_rename(chiri_span span, const char *name)
{
    struct thread *thread = span && name && *name ? thread_enter() : NULL;
    if (thread) {
        spans_rename(thread, span, name);
        thread_leave(thread);
    }
}

void chiri_span_end(chiri_span span)
{
    struct thread *thread = span ? thread_enter() : NULL;
    if (thread) {
        spans_end(thread, span);
        thread_leave(thread);
    }
}

chiri_span chiri_span_switch(chiri_span span)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return 0;
    chiri_span before = spans_switch(thread, span);
    thread_leave(thread);
    return before;
}

int chiri_is_recording(void)
{
    return session->epoch != 0;
}
